"""The pod network, the ways in from outside, and secondary networks."""

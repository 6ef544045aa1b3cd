"""The cluster's identity, its roster, and the commands that make a host a node."""

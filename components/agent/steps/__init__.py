"""One module per thing that the agent keeps right on a host."""

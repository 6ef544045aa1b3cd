"""Watches a host's GPUs and ports, takes the node out of service, repairs it, and returns it."""

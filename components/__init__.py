"""Turns bare servers into a GPU Kubernetes cluster."""

"""GPUs for containers."""

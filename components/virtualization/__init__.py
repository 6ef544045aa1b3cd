"""GPUs for virtual machines."""

"""Simulated programs that run on a lab host. They import nothing from the rest of the lab."""

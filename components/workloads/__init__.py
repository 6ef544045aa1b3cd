"""What teams get."""

"""What the platforms that run on a cluster expect of it."""

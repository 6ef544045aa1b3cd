"""What runs on a host. Standard library only, Python 3.10 and later."""

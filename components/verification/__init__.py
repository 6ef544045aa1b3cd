"""Proves what a stack promises: first by looking, then by real work."""

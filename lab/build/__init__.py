"""Builds what the lab boots and serves: the root file system, packages and images."""

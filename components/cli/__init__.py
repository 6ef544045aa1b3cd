"""The gpucluster command."""

"""Simulated programs that run in pods, on Debian's Python with grpcio and yaml."""

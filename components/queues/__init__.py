"""Queues for the teams, on Kueue."""

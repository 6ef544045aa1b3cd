"""Metrics, alerts and a dashboard."""

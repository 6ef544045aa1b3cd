"""Shared by the features: add-on releases and the API client."""

"""A preview in an operator's words."""

"""A node's health, metrics and traces."""

"""Workflows: defining, starting, following and commanding them."""

"""Outbound protocols."""

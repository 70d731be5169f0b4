"""Checks that a definition can run, before it is stored."""

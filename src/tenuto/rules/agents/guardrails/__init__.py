"""Checks on what goes into and comes out of an agent and its tools."""

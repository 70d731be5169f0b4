"""Serving A2A. A task is a run and nothing is kept beside it, so any node can answer for it."""

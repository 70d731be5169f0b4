"""Candidate agents, run on recorded runs with a live model and recorded tools and people."""

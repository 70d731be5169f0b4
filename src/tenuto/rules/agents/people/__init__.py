"""Waiting for a person, and acting on the answer."""

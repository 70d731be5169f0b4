"""Data only: the types that every other package shares."""

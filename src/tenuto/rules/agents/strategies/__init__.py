"""The ways in which a team of agents works."""

"""What an operator, an owner or a parent can do to a run."""

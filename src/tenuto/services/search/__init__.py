"""Finding workflows and tasks."""

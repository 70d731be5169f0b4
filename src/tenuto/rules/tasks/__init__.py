"""The life of a task, shared by workflows and agent runs."""

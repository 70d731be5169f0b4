"""Which run a log line is about."""

from contextvars import ContextVar

# Set while a task's handler runs, so that what a user's function logs has the ids too.
current_ids: ContextVar[tuple[str, str]] = ContextVar("execution_and_task", default=("", ""))


def about(execution_id: str, task_id: str = "") -> dict[str, str]:
    """The `extra` of a line that is logged anywhere else."""
    return {"execution_id": execution_id, "task_id": task_id}

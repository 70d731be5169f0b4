"""Ending a run from outside."""

from tenuto.model.errors import ConflictError
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.lifecycle import end
from tenuto.rules.tasks.run import Run


def terminate(run: Run, reason: str, actor: str) -> None:
    """A run that has already failed keeps its own status and reason, which say more."""
    if run.execution.status is WorkflowStatus.COMPLETED:
        raise ConflictError(f"Cannot terminate {run.id}: it has completed")
    if run.is_live:
        run.execution.ended_by = actor
        end(run, WorkflowStatus.TERMINATED, reason)

"""The last line about a run that has ended."""

from tenuto.cli.terminal import say
from tenuto.model.codec import Json
from tenuto.model.workflows import WorkflowStatus


def show_outcome(run: Json) -> bool:
    """Whether it completed."""
    completed: bool = run["status"] == WorkflowStatus.COMPLETED
    outcome = f"{run['workflowName']} {run['status']}"
    reason = run.get("reasonForIncompletion")
    say(f"{outcome}: {reason}" if reason else outcome, "green" if completed else "red")
    return completed

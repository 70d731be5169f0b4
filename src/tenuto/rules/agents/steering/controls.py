"""Steering a run from outside: stop, signal, and its owner's cancel."""

from tenuto.model.agent_client import Owner
from tenuto.model.errors import ConflictError
from tenuto.model.records import Doer, Steering
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.steering.signals import has_turn_left
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.sleep import wake_all
from tenuto.rules.tasks.terminate import terminate


def stop(run: AgentRun, actor: str) -> None:
    """Calls under way may finish, since they are paid for. Nothing else is waited for."""
    if not run.is_live or run.progress.stopping:
        return
    run.progress.stopping = run.changes.execution = True
    run.execution.ended_by = actor
    _note_steering(run, None)
    wake_all(run)
    for task in list(run.unfinished.values()):
        if task.doer is Doer.PERSON or not task.started:
            finish(run, task, TaskStatus.CANCELED, reason="The run was stopped.")


def signal(run: AgentRun, message: str) -> None:
    """A signal is either seen by the model or refused."""
    if not run.is_live:
        raise ConflictError(f"Run {run.id} is {run.execution.status}, and takes no signal")
    if not has_turn_left(run):
        raise ConflictError(f"Run {run.id} has no turn left in which to see a signal")
    run.progress.notes = [*run.progress.notes, message]
    run.changes.execution = True
    _note_steering(run, message)


def tasks_ended(run: AgentRun) -> int:
    return len(run.tasks) - len(run.unfinished)


def _note_steering(run: AgentRun, message: str | None) -> None:
    run.progress.steering = [*run.progress.steering, Steering(tasks_ended(run), message)]


def cancel_for(run: AgentRun, owner: Owner, reason: str, actor: str) -> None:
    current = run.progress.owner
    if run.is_live and current is not None and current.workflow_id == owner.workflow_id:
        terminate(run, reason, actor)

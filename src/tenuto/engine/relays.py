"""Carrying an agent's closed pauses to its workflow. `rules/workflows/relays.py` acts on them."""

from functools import partial

from tenuto.engine.courier import deliver
from tenuto.engine.mailboxes import Mailboxes
from tenuto.model.records import Settlement
from tenuto.rules.agents import note_reported, settlement_of
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.relays import note_settled
from tenuto.rules.workflows.run import WorkflowRun

_Closed = list[tuple[str, int, Settlement]]  # each with its id and its time


async def report(mailboxes: Mailboxes, execution_id: str, pause_ids: list[str]) -> None:
    if not pause_ids:
        return
    if found := await deliver(mailboxes, execution_id, partial(_closed, pause_ids)):
        root_id, closed = found
        if workflow_id := await deliver(mailboxes, root_id, _owner):
            await deliver(mailboxes, workflow_id, partial(_hear, closed))
    await deliver(mailboxes, execution_id, partial(note_reported, pause_ids=pause_ids))


def _closed(pause_ids: list[str], run: Run) -> tuple[str, _Closed]:
    """An operator may have reopened or deleted some since."""
    pauses = (run.pauses[id] for id in pause_ids if id in run.pauses)
    closed = [(each.id, each.closed, settlement_of(run, each)) for each in pauses if each.closed]
    return run.execution.root_id, closed


def _owner(root: Run) -> str:
    progress = root.execution.agent
    return progress.owner.workflow_id if progress and progress.owner else ""


def _hear(closed: _Closed, run: Run) -> None:
    for pause_id, closed_at, settlement in closed:
        # A retry of the workflow reopens a pause that was only cancelled.
        stands = settlement.answered_by or closed_at > run.execution.reopened
        if stands and isinstance(run, WorkflowRun):
            note_settled(run, pause_id, settlement)

"""Advancing runs when their time comes. The rules decide what is due."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tenuto.engine import watching
from tenuto.engine.background import Background
from tenuto.engine.mailboxes import Mailboxes
from tenuto.engine.node import Node
from tenuto.engine.notifications import TIMERS, Notifications, outrun, run_changed
from tenuto.engine.retrying import apply_with_retry
from tenuto.model.errors import UnavailableError
from tenuto.model.records import Settlement, Waiter
from tenuto.rules.advance import advance
from tenuto.rules.agents import note_reported, settlement_of
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.relays import note_settled
from tenuto.rules.workflows.run import WorkflowRun
from tenuto.store.protocol import Store

_LOOKAHEAD_MS = 1000
_STAND_IN_MS = 1000  # how long a timer is left to the node that is first for it
_BATCH = 500
_GIVE_WAY_SECONDS = 5.0
_Closed = list[tuple[str, int, Settlement]]  # each with its id and its time


@dataclass(eq=False)
class Timers:
    _store: Store
    _node: Node
    _mailboxes: Mailboxes
    _notifications: Notifications
    _background: Background

    def __post_init__(self) -> None:
        self._ringing: set[str] = set()
        self._asleep_until: float = math.inf

    def expect(self, due: int) -> None:
        if not self._node.is_alone and due < self._store.now() + _LOOKAHEAD_MS:
            self._notifications.spread([TIMERS])
        elif due < self._asleep_until:
            self._notifications.send([TIMERS])

    async def run(self) -> None:
        with self._notifications.watch(TIMERS) as watch:
            while True:
                self._asleep_until = math.inf  # so that a timer set meanwhile wakes us
                wake_at = self._store.now() + _LOOKAHEAD_MS
                with suppress(UnavailableError):
                    wake_at = await self._ring_due(wake_at)
                self._asleep_until = wake_at
                if not await watch.wait(max(wake_at - self._store.now(), 1) / 1000):
                    return

    async def _ring_due(self, horizon: int) -> int:
        """Returns when the next timer is due, or `horizon` if that is sooner."""
        timers = await self._store.timers(horizon, _BATCH)
        now = self._store.now()
        for execution_id, due in timers:
            if not self._node.is_first_for(execution_id):
                due += _STAND_IN_MS
            if due > now:
                horizon = min(horizon, due)
            elif execution_id not in self._ringing:
                self._ringing.add(execution_id)
                self._background.spawn(self._ring(execution_id))
        return horizon

    async def _ring(self, execution_id: str) -> None:
        try:
            with self._notifications.watch(outrun(execution_id)) as rival:
                turn = await apply_with_retry(self._mailboxes, execution_id, _take_turn)
            is_busy, to_wake, to_report = turn or (False, [], [])
            await watching.wake(self._mailboxes, execution_id, to_wake)
            await _report_pauses(self._mailboxes, execution_id, to_report)
            if is_busy and rival.woken:
                # Loading takes longer than a turn, so no other node could stop an endless loop.
                with self._notifications.watch(run_changed(execution_id)) as step:
                    await step.wait(_GIVE_WAY_SECONDS)
        finally:
            self._ringing.discard(execution_id)
        if not self._ringing:
            self._notifications.send([TIMERS])  # more may be waiting behind a full batch


def _take_turn(run: Run) -> tuple[bool, list[Waiter], list[str]]:
    """Whether the run is due again at once for its own sake, and what other runs must be told."""
    advance(run)
    to_wake, to_report = run.execution.to_wake, run.execution.to_report
    return not (to_wake or to_report) and 0 < run.due() <= run.now, to_wake, to_report


async def _report_pauses(mailboxes: Mailboxes, execution_id: str, pause_ids: list[str]) -> None:
    """Pass an agent's closed pauses to its workflow, for `rules/workflows/relays.py`."""
    if not pause_ids:
        return
    if found := await apply_with_retry(mailboxes, execution_id, partial(_closed_pauses, pause_ids)):
        root_id, closed = found
        if workflow_id := await apply_with_retry(
            mailboxes, root_id, lambda run: run.execution.owner_id
        ):
            await apply_with_retry(mailboxes, workflow_id, partial(_settle_in_workflow, closed))
    await apply_with_retry(mailboxes, execution_id, partial(note_reported, pause_ids=pause_ids))


def _closed_pauses(pause_ids: list[str], run: Run) -> tuple[str, _Closed]:
    """An operator may have reopened or deleted some since."""
    pauses = (run.pauses[id] for id in pause_ids if id in run.pauses)
    closed = [(each.id, each.closed, settlement_of(run, each)) for each in pauses if each.closed]
    return run.execution.root_id, closed


def _settle_in_workflow(closed: _Closed, run: Run) -> None:
    for pause_id, closed_at, settlement in closed:
        # A retry of the workflow reopens a pause that was only cancelled.
        stands = settlement.answered_by or closed_at > run.execution.reopened
        if stands and isinstance(run, WorkflowRun):
            note_settled(run, pause_id, settlement)

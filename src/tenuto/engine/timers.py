"""Waking runs when their time comes. A timer only means "look again": the rules judge the rest."""

import math
from contextlib import suppress

from tenuto.engine import relays, sleepers
from tenuto.engine.background import Background
from tenuto.engine.courier import deliver
from tenuto.engine.hints import TIMERS, Hints, outrun, stepped
from tenuto.engine.mailboxes import Mailboxes
from tenuto.engine.node import Node
from tenuto.model.errors import UnavailableError
from tenuto.model.records import Waiter
from tenuto.rules.step import advance
from tenuto.rules.tasks.run import Run
from tenuto.store.protocol import Store

_LOOKAHEAD_MS = 1000
_STAND_IN_MS = 1000  # how long a timer is left to the node that is first for it
_BATCH = 500
_GIVE_WAY_SECONDS = 5.0


class Timers:
    def __init__(
        self, store: Store, node: Node, mailboxes: Mailboxes, hints: Hints, background: Background
    ) -> None:
        self._store = store
        self._node = node
        self._mailboxes = mailboxes
        self._hints = hints
        self._background = background
        self._ringing: set[str] = set()
        self._asleep_until: float = math.inf

    def expect(self, due: int) -> None:
        if not self._node.is_alone and due < self._store.now() + _LOOKAHEAD_MS:
            self._hints.spread([TIMERS])
        elif due < self._asleep_until:
            self._hints.send([TIMERS])

    async def run(self) -> None:
        with self._hints.watch(TIMERS) as watch:
            while True:
                self._asleep_until = math.inf  # what is set during the look must not be missed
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
            with self._hints.watch(outrun(execution_id)) as rival:
                turn = await deliver(self._mailboxes, execution_id, _take_turn)
            is_busy, to_wake, to_report = turn or (False, [], [])
            await sleepers.wake(self._mailboxes, execution_id, to_wake)
            await relays.report(self._mailboxes, execution_id, to_report)
            if is_busy and rival.woken:
                # Loading takes longer than a turn, so no other node could stop an endless loop.
                with self._hints.watch(stepped(execution_id)) as step:
                    await step.wait(_GIVE_WAY_SECONDS)
        finally:
            self._ringing.discard(execution_id)
        if not self._ringing:
            self._hints.send([TIMERS])  # more may be waiting behind a full batch


def _take_turn(run: Run) -> tuple[bool, list[Waiter], list[str]]:
    """Whether the run is due again at once for its own sake, and what it owes to other runs."""
    advance(run)
    to_wake, to_report = run.execution.to_wake, run.execution.to_report
    return not (to_wake or to_report) and 0 < run.due() <= run.now, to_wake, to_report

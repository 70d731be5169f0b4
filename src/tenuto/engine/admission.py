"""Taking tasks from a queue within their limits.

A task is first tried with no permit, so one without limits costs nothing more. A limited one is
tried again with slots that looked free. They are written in the commit of its claim, where their
key lets only one node have each.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from tenuto.engine.mailboxes import Mailboxes
from tenuto.engine.retrying import apply_or_abandon
from tenuto.model.definitions import Limits, Permit, Slot, limited_as
from tenuto.rules.tasks.limits import limits_of
from tenuto.rules.tasks.run import Run
from tenuto.store.protocol import QueuedTask, SlotTakenError, Store
from tenuto.store.queues import taken_slots

T = TypeVar("T")
Take = Callable[[QueuedTask, Permit, Run], T | None]


@dataclass(slots=True)
class Held:
    """The tasks that one poll left in the queue, because a limit was full."""

    tasks: set[QueuedTask] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    until: float = math.inf  # when the first slot of a rate limit comes free


class Admission:
    def __init__(self, store: Store, mailboxes: Mailboxes) -> None:
        self._store = store
        self._mailboxes = mailboxes
        # One lock per limit, so that this node's pollers do not race for the same slot.
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, tasks: list[QueuedTask], take: Take[T], held: Held) -> list[T]:
        """Apply `take` to the tasks that may start, and note the others in `held`."""
        limited: dict[QueuedTask, Limits] = {}

        def take_or_note(queued: QueuedTask, permit: Permit, run: Run) -> T | None:
            taken = take(queued, permit, run)
            if taken is None and (task := run.unfinished.get(queued.seq)):
                limited[queued] = limits_of(task)
            return taken

        taken = await self._try(((queued, ()) for queued in tasks), take_or_note)
        groups: dict[Limits, list[QueuedTask]] = defaultdict(list)
        for queued in tasks:
            if limits := limited.get(queued):
                groups[limits].append(queued)
        for limits, group in groups.items():
            async with self._turns.setdefault(limits[0].name, asyncio.Lock()):
                permits = await self._permits(limits, len(group), held)
                taken += await self._try(zip(group, permits, strict=False), take)
            if left := group[len(permits) :]:
                held.tasks.update(left)
                held.names.add(limited_as(limits))
        return taken

    async def _permits(self, limits: Limits, wanted: int, held: Held) -> list[Permit]:
        free: list[list[Slot]] = []
        for limit in limits:
            taken = await taken_slots(self._store, limit)
            room = max(limit.most - len(taken), 0)
            indexes = (index for index in range(limit.most) if index not in taken)
            free.append([Slot(limit, index) for index in islice(indexes, min(wanted, room))])
            if room < wanted:
                held.until = min([held.until, *filter(None, taken.values())])
        return list(zip(*free, strict=False))

    async def _try(self, tries: Iterable[tuple[QueuedTask, Permit]], take: Take[T]) -> list[T]:
        claiming = (
            apply_or_abandon(self._apply, queued.execution_id, partial(take, queued, permit))
            for queued, permit in tries
        )
        # All must be over before any error is raised, or a late claim would never be settled.
        outcomes = await asyncio.gather(*claiming, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [taken for taken in outcomes if taken and not isinstance(taken, BaseException)]

    async def _apply(self, execution_id: str, command: Callable[[Run], Any]) -> Any:
        try:
            return await self._mailboxes.apply(execution_id, command)
        except SlotTakenError:
            return None

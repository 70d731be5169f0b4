"""Handing queued tasks to workers.

A poll waits without claiming anything, so a client that leaves costs nothing. A claim is then held
by this node until the reply is written. If the write fails or the node dies first, the task goes
back into its queue under the same id, and does not sit out a response timeout.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from tenuto.engine.background import Background
from tenuto.engine.courier import apply_or_abandon, deliver
from tenuto.engine.hints import Hints, queue_polled, task_queued
from tenuto.engine.mailboxes import Mailboxes
from tenuto.engine.node import Node
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import Task, TaskStatus
from tenuto.rules.tasks import claims
from tenuto.rules.tasks.claims import Claim
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.run import Run
from tenuto.store.protocol import QueuedTask, Store

View = Callable[[Run, TaskRecord], Task]

_RECHECK_SECONDS = 1.0
_ADOPTION_BATCH = 500


class Queues:
    def __init__(
        self, store: Store, node: Node, mailboxes: Mailboxes, hints: Hints, background: Background
    ) -> None:
        self._store = store
        self._node = node
        self._mailboxes = mailboxes
        self._hints = hints
        self._background = background
        self._being_claimed: dict[str, set[QueuedTask]] = {}
        self._newest: dict[QueuedTask, Claim] = {}  # of the claims that are not yet settled

    @asynccontextmanager
    async def poll(
        self, queue: str, count: int, seconds: float, worker_id: str, view: View
    ) -> AsyncIterator[list[Task]]:
        """The tasks count as delivered only if the block ends without an error."""
        self._node.note_poll(queue)
        self._hints.spread([queue_polled(queue)])
        made: dict[QueuedTask, Claim] = {}

        def claim(queued: QueuedTask, run: Run) -> Task | None:
            task = claims.claim_for_worker(run, queued.seq, worker_id)
            if task is None or (held := claims.claim_on(task)) is None:
                return None
            made[queued] = self._newest[queued] = held
            try:
                return view(run, task)
            except InvalidError as error:  # put back, it would block the head of its queue
                finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=str(error))
                return None

        tried: list[QueuedTask] = []
        settle = claims.release
        try:
            yield await self._wait_for_tasks(queue, count, seconds, claim, tried)
            settle = claims.discharge
        finally:
            for queued in tried:
                self._background.spawn(self._settle(queued, made, settle))

    async def _settle(
        self,
        queued: QueuedTask,
        made: dict[QueuedTask, Claim],
        settle: Callable[[Run, Claim], None],
    ) -> None:
        def is_ours() -> bool:
            # If our claim was never committed, the next poller's is equal to it, fence and all.
            return queued in made and self._newest.get(queued) is made[queued]

        def settled(run: Run) -> None:
            if is_ours():
                settle(run, made[queued])

        # A claim whose poller left may still be in its mailbox. This letter queues behind it.
        await deliver(self._mailboxes, queued.execution_id, settled)
        if is_ours():
            del self._newest[queued]

    async def _wait_for_tasks(
        self,
        queue: str,
        count: int,
        seconds: float,
        claim: Callable[[QueuedTask, Run], Task | None],
        tried: list[QueuedTask],
    ) -> list[Task]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        with self._hints.watch(task_queued(queue)) as watch:
            while True:
                found = await self._head(queue, count + len(self._being_claimed.get(queue, ())))
                taken = self._being_claimed.get(queue, set())
                if free := [queued for queued in found if queued not in taken][:count]:
                    tried += free
                    if tasks := await self._claim(queue, free, claim):
                        return tasks
                    continue  # others were quicker, and more may lie behind these
                left = deadline - loop.time()
                if left <= 0 or not await watch.wait(min(left, _RECHECK_SECONDS)):
                    return []

    async def _head(self, queue: str, limit: int) -> list[QueuedTask]:
        if self._store.peers is None or self._node.is_alone:
            return await self._store.queued(queue, limit)
        return await self._store.peers.reserve(queue, limit, self._node.node)

    async def _claim(
        self, queue: str, free: list[QueuedTask], claim: Callable[[QueuedTask, Run], Task | None]
    ) -> list[Task]:
        self._being_claimed.setdefault(queue, set()).update(free)
        try:
            apply = partial(apply_or_abandon, self._mailboxes.apply)
            tries = (apply(queued.execution_id, partial(claim, queued)) for queued in free)
            # All must be over before any error is raised, or a late claim would never be settled.
            outcomes = await asyncio.gather(*tries, return_exceptions=True)
        finally:
            self._being_claimed[queue].difference_update(free)
            if not self._being_claimed[queue]:
                del self._being_claimed[queue]
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [task for task in outcomes if task and not isinstance(task, BaseException)]

    async def adopt(self, task_type: str) -> None:
        """Run the tasks of a type that were queued by a server without a handler for it."""
        with self._hints.watch(task_queued(task_type)) as watch:
            while True:
                with suppress(UnavailableError):
                    while found := await self._head(task_type, _ADOPTION_BATCH):
                        await asyncio.gather(*map(self._adopt, found))
                if not await watch.wait(5 * _RECHECK_SECONDS):
                    return

    async def _adopt(self, queued: QueuedTask) -> None:
        await deliver(self._mailboxes, queued.execution_id, partial(claims.adopt, seq=queued.seq))

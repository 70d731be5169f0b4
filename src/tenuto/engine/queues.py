"""Handing queued tasks to workers.

A poll waits without claiming anything, so a client that leaves costs nothing. A claim is then held
by this node until the reply is written. If the write fails or the node dies first, the task goes
back into its queue under the same id, and does not sit out a response timeout.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from tenuto.engine.admission import Admission, Held, Take
from tenuto.engine.background import Background
from tenuto.engine.mailboxes import Mailboxes
from tenuto.engine.node import Node
from tenuto.engine.notifications import DRAINING, Notifications, queue_polled, task_queued
from tenuto.engine.retrying import apply_with_retry
from tenuto.model.definitions import Permit
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import SERVER_CALL_TYPES, WAITING_TYPES, Task, TaskStatus
from tenuto.rules.tasks import claims
from tenuto.rules.tasks.claims import Claim
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.run import Changes, Run
from tenuto.rules.workflows import waiting
from tenuto.store.protocol import QueuedTask, Store
from tenuto.store.queues import head_without

View = Callable[[Run, TaskRecord], Task]
Accepts = Callable[[Run, TaskRecord], bool]

_RECHECK_SECONDS = 1.0
_IDLE_SECONDS = 5.0
_ADOPTION_BATCH = 500
_HELD_BATCH = 8
_MOST_DECLINED = 100  # so that a poll that accepts none does not load the whole queue


@dataclass(eq=False)
class Queues:
    _store: Store
    _node: Node
    _mailboxes: Mailboxes
    _notifications: Notifications
    _background: Background

    def __post_init__(self) -> None:
        self._admission = Admission(self._store, self._mailboxes)
        self._being_claimed: dict[str, set[QueuedTask]] = {}
        # Of unsettled claims that compare equal, the newest. The key includes the fence: a later
        # claim's commit may fail, and the earlier claim must then still be settled.
        self._newest: dict[tuple[QueuedTask, Claim], Claim] = {}

    @asynccontextmanager
    async def poll(
        self,
        queue: str,
        count: int,
        seconds: float,
        worker_id: str,
        view: View,
        accepts: Accepts = lambda *_: True,
    ) -> AsyncIterator[list[Task]]:
        """The tasks count as delivered only if the block ends without an error."""
        self._node.note_poll(queue)
        self._notifications.spread([queue_polled(queue)])
        made: dict[QueuedTask, Claim] = {}
        declined: set[QueuedTask] = set()  # these stay in the queue, for another worker

        def claim(queued: QueuedTask, permit: Permit, run: Run) -> Task | None:
            if (offered := run.unfinished.get(queued.seq)) and not accepts(run, offered):
                declined.add(queued)
                return None
            task = claims.claim_for_worker(run, queued.seq, worker_id, permit)
            if task is None or (held := claims.claim_on(task)) is None:
                return None
            self._forget(queued, made.get(queued))  # from a transaction that was not committed
            made[queued] = self._newest[queued, held] = held
            try:
                return view(run, task)
            except InvalidError as error:  # put back, it would block the head of its queue
                finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=str(error))
                return None

        tried: set[QueuedTask] = set()
        settle = claims.release
        try:
            yield await self._wait_for_tasks(queue, count, seconds, claim, tried, declined)
            settle = claims.settle
        finally:
            for queued in tried:
                self._background.spawn(self._settle(queued, made, settle))

    async def _settle(
        self,
        queued: QueuedTask,
        made: dict[QueuedTask, Claim],
        settle: Callable[[Run, Claim], None],
    ) -> None:
        def settled(run: Run) -> None:
            # If our claim was never committed, the next poller's is equal to it, fence and all.
            if (claim := made.get(queued)) is None or not self._is_newest(queued, claim):
                return
            # So is a handler's, which may have adopted the task since.
            if (task := claims.held(run, claim)) and task.executor is Executor.WORKER:
                settle(run, claim)

        # A claim whose poller left may still be in its mailbox. This command queues behind it.
        await apply_with_retry(self._mailboxes, queued.execution_id, settled)
        self._forget(queued, made.get(queued))

    def _is_newest(self, queued: QueuedTask, claim: Claim) -> bool:
        return self._newest.get((queued, claim)) is claim

    def _forget(self, queued: QueuedTask, claim: Claim | None) -> None:
        if claim and self._is_newest(queued, claim):
            del self._newest[queued, claim]

    async def _wait_for_tasks(
        self,
        queue: str,
        count: int,
        seconds: float,
        claim: Take[Task],
        tried: set[QueuedTask],
        declined: set[QueuedTask],
    ) -> list[Task]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        with self._notifications.watch(task_queued(queue)) as watch:
            while True:
                held = Held(set(declined))
                # If no claim succeeds, others were quicker or a limit is full: read further.
                while self._is_for_workers(queue) and (
                    free := await self._free(queue, count, held)
                ):
                    tried.update(free)
                    if tasks := await self._claim(queue, free, claim, held):
                        return tasks
                    if len(declined) >= _MOST_DECLINED:
                        return []
                    held.tasks |= declined
                left = deadline - loop.time()
                if left <= 0 or not await watch.wait(min(left, self._patience(held))):
                    return []

    def _is_for_workers(self, queue: str) -> bool:
        """The server's own tasks queue too, behind a limit, and their requests may hold secrets."""
        own_call = queue in SERVER_CALL_TYPES and self._node.has_handler(queue)
        return not own_call and queue not in WAITING_TYPES

    def _patience(self, held: Held) -> float:
        return min(max(held.until - self._store.now(), 1) / 1000, _RECHECK_SECONDS)

    async def _free(self, queue: str, count: int, held: Held) -> list[QueuedTask]:
        if self._node.draining:
            return []
        depth = count + len(self._being_claimed.get(queue, ())) + len(held.tasks)
        found = await self._head(queue, depth, held)
        taken = self._being_claimed.get(queue, ())
        return [task for task in found if task not in taken and task not in held.tasks][:count]

    async def _head(self, queue: str, limit: int, held: Held) -> list[QueuedTask]:
        if held.names:
            return await head_without(self._store, queue, limit, held.names)
        if self._store.peers is None or self._node.is_alone:
            return await self._store.queued(queue, limit)
        return await self._store.peers.reserve(queue, limit, self._node.node)

    async def _claim(
        self, queue: str, free: list[QueuedTask], claim: Take[Task], held: Held
    ) -> list[Task]:
        self._being_claimed.setdefault(queue, set()).update(free)
        try:
            return await self._admission.take(free, claim, held)
        finally:
            self._being_claimed[queue].difference_update(free)
            if not self._being_claimed[queue]:
                del self._being_claimed[queue]

    async def adopt(self, task_type: str) -> None:
        """Run the queued tasks of a type: limited ones, and those that another node has left."""

        def adopt(queued: QueuedTask, permit: Permit, run: Run) -> None:
            (waiting.admit if task_type in WAITING_TYPES else claims.adopt)(run, queued.seq, permit)

        with self._notifications.watch(task_queued(task_type), DRAINING) as watch:
            count = _ADOPTION_BATCH
            while True:
                held = Held()
                with suppress(UnavailableError):
                    while free := await self._free(task_type, count, held):
                        await self._admission.take(free, adopt, held)
                # Behind a full limit, slots come free one or two at a time.
                count = _HELD_BATCH if held.names else _ADOPTION_BATCH
                if not await watch.wait(self._patience(held) if held.names else _IDLE_SECONDS):
                    return


class Handouts:
    """The tasks that workers have from this node. A drain waits for their results."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._tasks: set[tuple[str, int]] = set()  # execution id, seq

    def __len__(self) -> int:
        return len(self._tasks) if self._node.is_alone else 0

    def note(self, execution_id: str, changes: Changes) -> None:
        if not self._node.is_alone:  # any node takes a result, and this one would not see it come
            self._tasks.clear()
            return
        for seq in changes.dropped:
            self._tasks.discard((execution_id, seq))
        for seq, task in changes.tasks.items():
            if task.executor is not Executor.WORKER or task.status is not TaskStatus.IN_PROGRESS:
                self._tasks.discard((execution_id, seq))
            elif task.node == self._node.node:
                self._tasks.add((execution_id, seq))

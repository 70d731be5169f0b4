"""Looking into the queues: how long they are, who polls them, and why a task is still there."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.engine.node import LATELY_SECONDS
from tenuto.model.codec import Json
from tenuto.model.definitions import Limit
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.model.tasks import queue_name
from tenuto.rules.tasks import claims
from tenuto.rules.tasks.limits import limits_of
from tenuto.rules.tasks.run import Run
from tenuto.store import queues
from tenuto.store.queues import Poller

_SAVE_SECONDS = 1.0
_FORGET_MS = 3600 * 1000
_LONGEST_NAME = 200  # three of them must fit in a key of PostgreSQL's


class QueueService(NamedTuple):
    """Who takes a queue's tasks."""

    is_served: bool
    by_server: bool
    workers: list[str]  # that have polled lately


class QueueReports:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store
        self._unsaved: dict[Poller, int] = {}
        self._forget_at = 0

    def note_poll(self, task_type: str, domain: str, worker: str) -> None:
        names = (name[:_LONGEST_NAME] for name in (task_type, domain, worker))
        self._unsaved[Poller(*names)] = self._store.now()

    async def keep_saving_polls(self) -> None:
        """In the background, so that no poll waits for the disk."""
        with self._engine.notifications.watch() as watch:
            while await watch.wait(_SAVE_SECONDS):
                if self._unsaved:
                    with suppress(UnavailableError):
                        await self._save_polls()

    async def _save_polls(self) -> None:
        saving = dict(self._unsaved)
        await queues.save_polls(self._store, saving)
        self._unsaved = dict(self._unsaved.items() - saving.items())
        if self._store.now() > self._forget_at:
            self._forget_at = self._store.now() + _FORGET_MS
            await queues.forget_old_polls(self._store)

    async def poll_data(self, task_type: str | None = None) -> list[Json]:
        await self._save_polls()
        polls = await queues.polls(self._store, task_type and task_type[:_LONGEST_NAME])
        return [
            {"queueName": poller.task_type, "workerId": poller.worker, "lastPollTime": polled}
            | ({"domain": poller.domain} if poller.domain else {})
            for poller, polled in polls.items()
        ]

    def recent(self, polls: list[Json]) -> list[Json]:
        lately = self._store.now() - LATELY_SECONDS * 1000
        return [poll for poll in polls if poll["lastPollTime"] > lately]

    def service(self, queue: str, polls: list[Json]) -> QueueService:
        """`polls` are that queue's, from `poll_data`."""
        node = self._engine.node
        by_server = node.has_handler(queue)
        workers = sorted(poll["workerId"] for poll in self.recent(polls))
        is_served = by_server or bool(workers) or node.polled_lately(queue)
        return QueueService(is_served, by_server, workers)

    async def size(self, queue: str) -> int:
        return await queues.size(self._store, queue)

    async def sizes(self) -> dict[str, int]:
        return await queues.sizes(self._store)

    async def requeue(self, task_type: str) -> int:
        """Offer at once the tasks of a type whose workers asked to be called back later."""
        call_back = partial(claims.call_back_now, task_type=task_type)
        count = 0
        for execution_id in await queues.with_timers(self._store):
            with suppress(NotFoundError):
                count += await self._engine.apply(execution_id, call_back)
        return count

    async def waiting(self, task_id: str) -> Json:
        """Why a task has not been picked up yet."""
        execution_id = await self._engine.execution_of_task(task_id)

        def look(run: Run) -> tuple[Json, tuple[Limit, ...]]:
            if (task := run.by_id.get(task_id)) is None:
                raise NotFoundError(f"No such task found by id: {task_id}")
            queued = claims.queue_of(task) is not None
            view = {
                "taskType": task.type,
                "status": task.status,
                "queue": queue_name(task.type, task.domain),
                "queued": queued,
                "notBefore": task.not_before,
            }
            return view, limits_of(task) if queued else ()

        view, limits = await self._engine.read(execution_id, look)
        held_by = [full for limit in limits if (full := await self.if_full(limit))]
        return view | {"heldBy": held_by, "pollData": await self.poll_data(view["taskType"])}

    async def if_full(self, limit: Limit) -> Json | None:
        taken = await queues.taken_slots(self._store, limit)
        if len(taken) < limit.most:
            return None
        view = {"taskDefName": limit.name, "setting": limit.setting, "limit": limit.most}
        return view | ({"until": min(taken.values())} if limit.window_ms else {})

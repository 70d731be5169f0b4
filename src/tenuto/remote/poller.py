"""Taking tasks of one type. Each type has its own slots, so a slow one holds up no other."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from tenuto.clients.conductor import ConductorClient
from tenuto.clients.rest import typed
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, TenutoError
from tenuto.model.handlers import Handler
from tenuto.model.tasks import Task
from tenuto.remote.attempt import Attempt, deliver, failure, response_timeout
from tenuto.remote.outage import Outage

log = logging.getLogger(__name__)

# Some servers answer an empty poll at once.
_REST_SECONDS = 0.05


class Poller:
    def __init__(
        self,
        server: ConductorClient,
        task_type: str,
        handler: Handler,
        slots: int,
        environ: Mapping[str, str],
    ) -> None:
        self._server = server
        self._task_type = task_type
        self._handler = handler
        self._slots = slots
        self._environ = environ
        self._busy: set[asyncio.Task[None]] = set()
        self._warned_of: set[str] = set()

    async def run(self, stopping: asyncio.Event) -> None:
        """Poll until `stopping`, then finish what was taken.

        A poll in progress is awaited, since the server may already have assigned it tasks.
        """
        outage = Outage(f"poll for {self._task_type}")
        async with asyncio.TaskGroup() as group:
            while not stopping.is_set():
                if len(self._busy) >= self._slots:
                    await asyncio.wait(self._busy, return_when=asyncio.FIRST_COMPLETED)
                    continue
                try:
                    tasks = await self._server.poll(self._task_type, self._slots - len(self._busy))
                except TenutoError as error:
                    await _rest(outage.failed(error), stopping)
                    continue
                outage.over()
                for task in tasks:
                    attempt = group.create_task(self._attempt(task))
                    self._busy.add(attempt)
                    attempt.add_done_callback(self._busy.discard)
                if not tasks:
                    await _rest(_REST_SECONDS, stopping)

    async def _attempt(self, sent: Json) -> None:
        try:
            task = typed(sent, Task)
            self._warn_if_unguarded(task)
            await Attempt(self._server, task, self._environ).run(self._handler)
        except Exception as error:  # one task must neither hang nor take the others down
            if not isinstance(error, InvalidError):
                log.exception("Task %s broke", sent["taskId"])
            reason = f"The worker cannot do this task: {error}"
            await deliver(self._server, failure(sent["workflowInstanceId"], sent["taskId"], reason))

    def _warn_if_unguarded(self, task: Task) -> None:
        name = task.task_def_name or task.task_type
        if not response_timeout(task) and name not in self._warned_of:
            self._warned_of.add(name)
            log.warning(
                "Task '%s' has no TaskDef with a responseTimeoutSeconds: if a worker dies while "
                "holding it, it hangs for ever. Register a TaskDef of that name",
                name,
            )


async def _rest(seconds: float, stopping: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(stopping.wait(), seconds)

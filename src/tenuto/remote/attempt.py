"""One polled task: invoke its handler once, hold the lease meanwhile, and deliver the result."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from tenuto.clients.conductor import ConductorClient
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, TenutoError, UnavailableError
from tenuto.model.handlers import Handler, TaskContext, invoke
from tenuto.model.tasks import UNFINISHED, Task, TaskResult, TaskStatus
from tenuto.model.traces import current_ids, current_traceparent
from tenuto.remote.outage import Outage

log = logging.getLogger(__name__)

LONGEST_RENEWAL_SECONDS = 10
LAST_WORD_SECONDS = 2
HELD_SECONDS = 3 * LONGEST_RENEWAL_SECONDS


class Attempt:
    def __init__(self, server: ConductorClient, task: Task, environ: Mapping[str, str]) -> None:
        self._server = server
        self._task = task
        self._environ = environ
        # Until the handler has a result, the only possible report hands the task back.
        self._result = task.result(TaskStatus.IN_PROGRESS, task.output_data)
        self._held: TaskResult | None = None
        self._in_order = asyncio.Lock()  # a renewal must not overwrite a later output

    async def run(self, handler: Handler) -> None:
        """If cancelled, tries once to report the result or else to hand the task back."""
        current_ids.set((self._task.workflow_instance_id, self._task.task_id))
        try:
            async with asyncio.TaskGroup() as group:
                work = group.create_task(self._work(handler))
                lease = group.create_task(self._hold_lease())
                await asyncio.wait((work, lease), return_when=asyncio.FIRST_COMPLETED)
                work.cancel()
                lease.cancel()
        except asyncio.CancelledError:
            try:
                await asyncio.wait_for(self._server.report(self._result), LAST_WORD_SECONDS)
            except (TenutoError, TimeoutError):
                log.warning("Task %s is left to its response timeout", self._task.task_id)
            raise

    async def _work(self, handler: Handler) -> None:
        current_traceparent.set(self._task.traceparent or "")
        read = partial(self._server.record, self._task.task_id)
        context = TaskContext(self._task.identity, self._secret, self._checkpoint, read_record=read)
        context = context.of(self._task)
        self._result = await invoke(handler, self._task, context)
        async with self._in_order:
            self._held = None
        await deliver(self._server, self._result)

    async def _checkpoint(self, output: Json) -> None:
        """Storing an output puts a task back in its queue, so each renewal delays it again."""
        self._result = self._task.result(TaskStatus.IN_PROGRESS, output)
        async with self._in_order:
            self._held = replace(self._result, callback_after_seconds=HELD_SECONDS)
            await deliver(self._server, self._held)

    async def _renew(self) -> None:
        async with self._in_order:
            if self._held:
                await self._server.report(self._held)
            else:
                await self._server.extend_lease(self._task)

    def _secret(self, name: str) -> str | None:
        sent = self._task.runtime_metadata or {}
        return sent.get(name, self._environ.get(f"CONDUCTOR_SECRET_{name}"))

    async def _hold_lease(self) -> None:
        """Polls until the task has ended, since no server notifies a worker."""
        task = self._task
        seconds = min(
            response_timeout(task) / 3 or LONGEST_RENEWAL_SECONDS, LONGEST_RENEWAL_SECONDS
        )
        while True:
            await asyncio.sleep(seconds)
            with suppress(TenutoError):  # the work is worth finishing while the server is away
                await self._renew()
                if (status := await self._server.task_status(task.task_id)) not in UNFINISHED:
                    log.info("Task %s is %s, so work on it stops", task.task_id, status)
                    return


async def deliver(server: ConductorClient, result: TaskResult) -> None:
    """Report a result, retrying through any outage, so that the work is not lost."""
    outage = Outage(f"report task {result.task_id}")
    while True:
        try:
            await server.report(result)
        except UnavailableError as error:
            await asyncio.sleep(outage.failed(error))
            continue
        except TenutoError as error:
            log.warning("The result of task %s was refused: %s", result.task_id, error)
            if isinstance(error, InvalidError) and result.output_data:
                reason = f"The server refused the task's result: {error}"
                result = failure(result.workflow_instance_id, result.task_id, reason)
                continue
        return


def failure(workflow_id: str, task_id: str, reason: str) -> TaskResult:
    return TaskResult(workflow_id, task_id, TaskStatus.FAILED_WITH_TERMINAL_ERROR, {}, reason)


def response_timeout(task: Task) -> int:
    """Conductor polls an AGENT task out with 0, and has the real value in its definition."""
    defined = (task.task_definition or {}).get("responseTimeoutSeconds")
    return task.response_timeout_seconds or int(defined or 0)

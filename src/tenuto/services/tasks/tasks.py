"""What workers and people do with tasks: poll, read, update and log."""

import hmac
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.engine.notifications import nudged
from tenuto.engine.redactor import Redactor, redactor_for_worker
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.flows import Position, Record
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.roles import Key, Need
from tenuto.model.tasks import (
    AGENT,
    REPORTABLE,
    UNFINISHED,
    Task,
    TaskResult,
    TaskStatus,
    queue_name,
)
from tenuto.model.usage import tokens_in
from tenuto.rules.agents import answers
from tenuto.rules.tasks import results
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.flow import read_record
from tenuto.services.access.grants import secrets_in_poll
from tenuto.services.spending.bills import Bill, RefusedError
from tenuto.services.spending.worker_calls import bill_for, within_budgets
from tenuto.services.views import task_view
from tenuto.store import task_logs

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._clashes: set[str] = set()

    @asynccontextmanager
    async def poll(
        self, queue: str, count: int, seconds: float, worker_id: str, key: Key | None = None
    ) -> AsyncIterator[list[Task]]:
        """Send the tasks on inside the block. If it raises, they go back into the queue.

        A task with a secret that the key is not granted is left for another worker.
        `ForbiddenError` if there were only such tasks.
        """
        self._report_clash(queue, worker_id)
        secrets = self._engine.node.secret
        missing: set[str] = set()

        def accepts(run: Run, task: TaskRecord) -> bool:
            if key is None or key.may(Need.OPERATE):
                return True
            ungranted = key.ungranted(secrets_in_poll(run, task, secrets))
            missing.update(ungranted)
            return not ungranted

        view = partial(task_view, secrets=secrets)
        poll = self._engine.queues.poll(queue, count, seconds, worker_id, view, accepts)
        async with within_budgets(self._engine, poll) as tasks:
            if key and not tasks:
                key.require_secrets(missing, f"a task in the queue '{queue}'")
            yield tasks

    def _report_clash(self, queue: str, worker_id: str) -> None:
        node = self._engine.node
        if node.has_handler(queue) and node.tool_spec(queue) and queue not in self._clashes:
            self._clashes.add(queue)
            log.warning(
                "The worker %r polls for '%s', but the server's own function of that name takes "
                "those tasks. If they are two functions, rename one",
                worker_id,
                queue,
            )

    async def get(self, task_id: str) -> Task:
        execution_id = await self._engine.execution_of_task(task_id)
        return await self._engine.read(execution_id, lambda run: task_view(run, run.by_id[task_id]))

    async def record(self, task_id: str, generation: str, since: Position) -> Record:
        view = partial(read_record, generation=generation, since=since)
        return await self._engine.read(await self._engine.execution_of_task(task_id), view)

    async def nudge(self, task_id: str, tokens: list[str]) -> bool:
        """Have an AGENT task look at its remote agent now, if one of `tokens` is its own."""
        task = await self.get(task_id)
        if task.task_type != AGENT:
            raise NotFoundError(f"Task {task_id} is not an AGENT task")
        own = as_text(task.output_data.get("pushToken") or "").encode()
        given = (token.encode(errors="replace") for token in tokens if token)
        if not any(hmac.compare_digest(token, own) for token in given):
            return False
        self._engine.notifications.spread([nudged(task_id)])
        return True

    async def update(self, result: TaskResult, actor: str, key: Key | None = None) -> str | None:
        """Returns the task's queue if this result ended it, since its worker is then free."""
        if result.external_output_payload_storage_path:
            raise InvalidError(
                "`externalOutputPayloadStoragePath` is not supported: send `outputData`"
            )

        said, queue = await self._record(result.workflow_instance_id, lambda _: result, actor, key)
        await TaskLogs(self._engine).add(result.task_id, said.logs)
        return queue

    async def log(self, task_id: str, line: str) -> None:
        execution_id = await self._engine.execution_of_task(task_id)
        redactor = await self._engine.read(execution_id, lambda run: self._redactor(run, task_id))
        await TaskLogs(self._engine).add(task_id, [redactor.masked_value(line)])

    async def update_by_reference(
        self,
        execution_id: str,
        ref: str,
        status: TaskStatus,
        output: Json,
        worker_id: str,
        actor: str,
        key: Key | None = None,
    ) -> str:
        def result_in(run: Run) -> TaskResult:
            answers.check_reference(run, ref)
            return results.by_reference(run, ref, status, output, worker_id)

        said, _ = await self._record(execution_id, result_in, actor, key)
        return said.task_id

    async def _record(
        self, execution_id: str, result_in: Callable[[Run], TaskResult], actor: str, key: Key | None
    ) -> tuple[TaskResult, str | None]:
        """The result as it was stored, and the queue of the task if it has freed a worker."""
        charged = False

        def update(run: Run) -> tuple[TaskResult, Bill | str | None]:
            result = result_in(run)
            said = self._redactor(run, result.task_id).masked(result)
            task = run.by_id.get(said.task_id)
            was_open = task is not None and task.status in UNFINISHED
            _check(run, said, key)
            ends = said.status in REPORTABLE and said.status not in UNFINISHED
            if ends and not charged and (bill := bill_for(self._engine, said.task_id, run)):
                return said, bill  # first, so that the call that follows sees this one's cost
            task = results.from_outside(run, said, actor)
            freed = was_open and task.executor is Executor.WORKER and task.status not in UNFINISHED
            return said, queue_name(task.type, task.domain) if freed else None

        while True:
            said, outcome = await self._engine.apply(execution_id, update)
            if not isinstance(outcome, Bill):
                return said, outcome
            with suppress(RefusedError):  # it has no price, so it was never handed out
                await outcome.charge(tokens_in(said.output_data) or outcome.estimate)
            charged = True

    def _redactor(self, run: Run, task_id: str) -> Redactor:
        return redactor_for_worker(run, task_id, self._engine.node, self._engine.catalog)


def _check(run: Run, result: TaskResult, key: Key | None) -> None:
    if key and result.task_id in run.open_pauses:
        key.require(Need.ANSWER, "a task that waits for a person")
    answers.check_update(run, result)


class TaskLogs:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store

    async def add(self, task_id: str, entries: Sequence[object]) -> None:
        """An entry is text, or Conductor's `{log, createdTime}`."""
        if entries:
            await self._engine.execution_of_task(task_id)
            await task_logs.append(self._store, task_id, [self._line(entry) for entry in entries])

    async def read(self, task_id: str) -> list[Json]:
        await self._engine.execution_of_task(task_id)
        lines = await task_logs.read(self._store, task_id)
        return [{"log": line, "taskId": task_id, "createdTime": time} for time, line in lines]

    def _line(self, entry: object) -> tuple[int, str]:
        match entry:
            case {"log": line, "createdTime": int(time)} if 0 < time < 2**63:
                return int(time), as_text(line)
            case {"log": line}:
                return self._store.now(), as_text(line)
            case _:
                return self._store.now(), as_text(entry)

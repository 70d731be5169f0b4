"""The conductor branch: start or resume a run through an AgentClient, then follow it.

A retry begins with an empty output, on any host. So all that the first invocation does bears
repeating: its key finds the same run or the same answer, and with it the same start time.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from msgspec.structs import replace as with_fields

from tenuto.handlers.agent.execution import ConductorAgentExecution, ConductorAgentState
from tenuto.handlers.agent.request import ConductorAgentRequest
from tenuto.handlers.agent.results import ConductorAgentResults as Results
from tenuto.model.agent_client import AgentClient, Owner, run_id_for
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, NotFoundError, TenutoError, UnavailableError, located
from tenuto.model.handlers import Context
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.wire import convert

# A callback is in whole seconds, so the last second before a deadline is watched from here.
GLANCE_SECONDS = 0.1
# Past the deadline, one unlucky poll must not throw away a run that ended in time.
LAST_LOOKS = 3


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class ConductorAgentDelegate:
    def __init__(self, client: AgentClient, clock: Callable[[], int] = wall_clock) -> None:
        self._client = client
        self._clock = clock

    async def run(self, task: Task, context: Context) -> TaskResult:
        request = _request(task)
        saved = task.output_data
        if Results.EXECUTION_ID not in saved:
            if not request.prompt.strip():
                raise InvalidError("AGENT requires 'prompt'")
            begin = self._resume if request.execution_id else self._start
            try:
                saved = await begin(request, _key(context), _owner(task))
            except InvalidError:
                raise
            except TenutoError as error:
                # It may have gone through, so a task that ends this way is owed a cancel.
                doubt = {"state": "unknown"} if isinstance(error, UnavailableError) else {}
                return task.result(TaskStatus.FAILED, doubt, _failed(error))
        result = await self._follow(task, request, saved)
        result.sub_workflow_id = saved[Results.EXECUTION_ID]
        return result

    async def cancel(self, task: Task, context: Context) -> None:
        """Works before the run's id is saved, since a start may be on its way."""
        request = _request(task)
        execution_id = task.output_data.get(Results.EXECUTION_ID) or request.execution_id
        if not execution_id and request.agent_name:
            execution_id = run_id_for(request.agent_name, request.idempotency_key or _key(context))
        if execution_id:
            reason = f"Workflow {task.workflow_instance_id} no longer waits for this run"
            with suppress(NotFoundError):
                await self._client.cancel(execution_id, reason, owner=_owner(task))

    async def _start(self, request: ConductorAgentRequest, key: str, owner: Owner) -> Json:
        keyed = with_fields(request, idempotency_key=request.idempotency_key or key)
        started = await self._client.start(keyed, owner=owner)
        run = ConductorAgentExecution(
            started.execution_id,
            agent_name=started.agent_name,
            session_id=request.session_id or None,
        )
        return Results.output(run, started.start_time or await self._start_time(run))

    async def _start_time(self, run: ConductorAgentExecution) -> int:
        """Conductor's own runtime has it only in a status. A retry must not move the deadline."""
        with suppress(TenutoError):
            return (await self._client.status(run.execution_id)).start_time or self._clock()
        return self._clock()

    async def _resume(self, request: ConductorAgentRequest, key: str, owner: Owner) -> Json:
        answer = {"result": request.prompt} | (
            {"pauseId": request.pause_id} if request.pause_id else {}
        )
        answered = await self._client.respond(request.execution_id, answer, key=key, owner=owner)
        run = ConductorAgentExecution(request.execution_id, session_id=request.session_id or None)
        return Results.output(run, answered or self._clock())

    async def _follow(self, task: Task, request: ConductorAgentRequest, saved: Json) -> TaskResult:
        limit = max(request.max_duration_seconds, 1)
        deadline = saved[Results.START_TIME] + limit * 1000
        while True:
            overdue = self._clock() >= deadline
            try:
                run = await self._look(saved)
            except (InvalidError, NotFoundError) as error:
                return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, saved, _failed(error))
            except TenutoError as error:
                failures = saved.get(Results.POLL_FAILURES, 0) + 1
                saved = saved | {Results.POLL_FAILURES: failures}
                if failures >= request.max_poll_failures:
                    return await self._give_up(task, saved, _unreachable(failures, error))
                if overdue and failures >= LAST_LOOKS:
                    return await self._give_up(task, saved, _too_late(limit))
            else:
                # A run that ended or paused in time wins, however late this look is.
                running = run.state is ConductorAgentState.RUNNING
                if (running and overdue) or (run.settled_at or 0) > deadline:
                    saved = saved | {Results.POLL_FAILURES: 0}
                    return await self._give_up(task, saved, _too_late(limit))
                saved = Results.output(run, saved[Results.START_TIME])
                if not running:
                    reason = run.reason_for_incompletion or ""
                    return task.result(Results.task_status(run), saved, reason)
            if (seconds_left := (deadline - self._clock()) // 1000) >= 1:
                result = task.result(TaskStatus.IN_PROGRESS, saved)
                interval = max(request.poll_interval_seconds, 1)
                result.callback_after_seconds = min(interval, seconds_left)
                result.idle_seconds = 0 if saved[Results.POLL_FAILURES] else seconds_left
                return result
            await asyncio.sleep(GLANCE_SECONDS)

    async def _look(self, saved: Json) -> ConductorAgentExecution:
        run = ConductorAgentExecution.of(await self._client.status(saved[Results.EXECUTION_ID]))
        if run.agent_name:  # a run that was cancelled before it began has only a stand-in name
            return replace(run, agent_name=saved.get(Results.AGENT_NAME, run.agent_name))
        # Conductor's own runtime leaves these out of a status.
        name, session = saved.get(Results.AGENT_NAME), saved.get(Results.SESSION_ID)
        return replace(run, agent_name=name, session_id=session)

    async def _give_up(self, task: Task, saved: Json, reason: str) -> TaskResult:
        with suppress(TenutoError):
            await self._client.cancel(saved[Results.EXECUTION_ID], reason, owner=_owner(task))
        return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, saved, reason)


def _failed(error: TenutoError) -> str:
    return f"Conductor agent call failed: {error}"


def _unreachable(failures: int, error: TenutoError) -> str:
    return f"Conductor agent unreachable after {failures} consecutive poll failures: {error}"


def _too_late(limit: int) -> str:
    return f"AGENT exceeded max duration of {limit}s without the agent reaching a terminal state"


def _request(task: Task) -> ConductorAgentRequest:
    with located("Invalid AGENT input"):
        return convert(task.input_data, ConductorAgentRequest)


def _key(context: Context) -> str:
    return f"conductor-agent-{context.idempotency_key}"


def _owner(task: Task) -> Owner:
    return Owner(task.workflow_instance_id, task.task_id)

"""Calls that wait until a run ends or is blocked, at any depth: execute, signal and test."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from tenuto.engine.engine import Engine
from tenuto.engine.notifications import may_be_blocked, run_changed
from tenuto.model.codec import Json, without_nulls
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.records import Execution, TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW, UNFINISHED, TaskResult, TaskStatus
from tenuto.model.workflows import StartWorkflowRequest, WorkflowTestRequest
from tenuto.rules.tasks.results import from_outside
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.mocks import lacks_mock
from tenuto.rules.workflows.plan import WAIT, Plan
from tenuto.services.views import workflow_view
from tenuto.services.workflows.launch import prepare
from tenuto.services.workflows.workflows import Workflows

Strategy = Literal["TARGET_WORKFLOW", "BLOCKING_WORKFLOW", "BLOCKING_TASK", "BLOCKING_TASK_INPUT"]
Wanted = Callable[[Run, TaskRecord], bool]

_RECHECK_SECONDS = 2.0
_TEST_SECONDS = 30


@dataclass(slots=True)
class Survey:
    """A snapshot of a run and its running sub-workflows."""

    live: bool = False
    runs: set[str] = field(default_factory=set)
    found: list[tuple[str, str]] = field(default_factory=list)  # ids of a run and of its task
    busy: bool = False  # some other task is still under way


class Blocking:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._workflows = Workflows(engine)

    async def execute(
        self, request: StartWorkflowRequest, seconds: float, refs: list[str], strategy: Strategy
    ) -> Json:
        execution_id = await self._workflows.start(request, refs)
        return await self._reply(execution_id, seconds, refs, strategy)

    async def signal(self, execution_id: str, status: TaskStatus, output: Json, actor: str) -> bool:
        """Report on the first open WAIT. False if there is none."""

        def update(task_id: str, run: Run) -> bool:
            task = run.by_id.get(task_id)
            if task is None or task.status not in UNFINISHED:
                return False
            from_outside(run, TaskResult(run.id, task_id, status, task.output | output), actor)
            return True

        while found := (await self._survey(execution_id, _is_wait)).found:
            if await self._engine.apply(found[0][0], partial(update, found[0][1])):
                return True
        return False

    async def after_signal(self, execution_id: str, seconds: float, strategy: Strategy) -> Json:
        return await self._reply(execution_id, seconds, [], strategy)

    async def test(self, request: WorkflowTestRequest) -> Json:
        """The run as its mocks leave it. One that they do not end is then terminated."""
        self._engine.check_room()
        launch = await prepare(self._engine, request)
        if not isinstance(launch.pinned.program, Plan):
            raise InvalidError(f"'{request.name}' is an agent, and only a workflow takes mocks")
        mocks = WorkflowTestRequest(
            task_ref_to_mock_output=request.task_ref_to_mock_output,
            sub_workflow_test_request=request.sub_workflow_test_request,
        )

        def under_test(execution: Execution) -> None:
            execution.test, execution.start_key = mocks, ""

        async def stuck(survey: Survey) -> bool:
            return bool(survey.found) and not survey.busy

        execution_id = self._engine.node.new_id()
        await launch.create(execution_id, under_test)
        try:
            await self._wait(execution_id, _blocks_test, stuck, run_changed, _TEST_SECONDS)
            return await self._workflows.get(execution_id)
        finally:
            with suppress(ConflictError):
                await self._workflows.terminate(execution_id, "The test is over", "test")

    async def _reply(
        self, execution_id: str, seconds: float, refs: list[str], strategy: Strategy
    ) -> Json:
        read = self._engine.read

        def ended_task(run: Run) -> list[tuple[str, str]]:
            tasks = (run.latest.get(ref) or run.current.get(ref) for ref in refs)
            return [(run.id, task.id) for task in tasks if task and task.status not in UNFINISHED]

        async def blocked(survey: Survey) -> bool:
            survey.found += await read(execution_id, ended_task)
            return bool(survey.found)

        news = run_changed if refs else may_be_blocked  # a survey at every commit is costly
        survey = await self._wait(execution_id, _is_untimed_wait, blocked, news, seconds)
        view = target = await read(execution_id, _run_view)
        if survey.found and strategy != "TARGET_WORKFLOW":
            run_id, task_id = survey.found[0]
            shape = _run_view if strategy == "BLOCKING_WORKFLOW" else partial(_task_view, task_id)
            view = await read(run_id, shape)
        return view | {
            "responseType": strategy,
            "targetWorkflowId": execution_id,
            "targetWorkflowStatus": target["status"],
            "signalTimeout": survey.live and not survey.found,
        }

    async def _wait(
        self,
        execution_id: str,
        wanted: Wanted,
        enough: Callable[[Survey], Awaitable[bool]],
        news: Callable[[str], str],
        seconds: float,
    ) -> Survey:
        loop = asyncio.get_running_loop()
        deadline, watched = loop.time() + seconds, {execution_id}
        while True:
            with self._engine.notifications.watch(*map(news, watched)) as watch:
                survey = await self._survey(execution_id, wanted)
                left = deadline - loop.time()
                if await enough(survey) or not survey.live or left <= 0:
                    return survey
                if survey.runs <= watched and not await watch.wait(min(left, _RECHECK_SECONDS)):
                    return survey
            watched = survey.runs

    async def _survey(self, execution_id: str, wanted: Wanted) -> Survey:
        def look(run: Run) -> tuple[bool, list[str], list[str], bool]:
            tasks = [task for task in run.unfinished.values() if run.takes_updates(task)]
            found = [task.id for task in tasks if wanted(run, task)]
            children = [t.sub_workflow_id for t in tasks if t.type == SUB_WORKFLOW and t.output]
            scripts = any(t.node and t.type != SUB_WORKFLOW for t in run.unfinished.values())
            return run.is_live, found, children, scripts or len(tasks) > len(found + children)

        live, found, children, busy = await self._engine.read(execution_id, look)
        own = [(execution_id, task_id) for task_id in found]
        survey = Survey(live, {execution_id}, own, busy or not live)
        for child in children:
            with suppress(NotFoundError):  # it was removed, which its parent will soon notice
                below = await self._survey(child, wanted)
                survey.runs |= below.runs
                survey.found += below.found
                survey.busy |= below.busy
        return survey


def _is_wait(_: Run, task: TaskRecord) -> bool:
    return task.type == WAIT


def _is_untimed_wait(run: Run, task: TaskRecord) -> bool:
    return _is_wait(run, task) and not (task.input.get("duration") or task.input.get("until"))


def _blocks_test(run: Run, task: TaskRecord) -> bool:
    return _is_untimed_wait(run, task) if _is_wait(run, task) else lacks_mock(run, task)


def _run_view(run: Run) -> Json:
    view = workflow_view(run)
    del view["workflowDefinition"]
    return view


def _task_view(task_id: str, run: Run) -> Json:
    task, execution = run.by_id[task_id], run.execution
    return without_nulls({
        "workflowId": run.id,
        "workflowType": execution.name,
        "correlationId": execution.correlation_id or None,
        "priority": execution.priority,
        "createdBy": execution.created_by or None,
        "taskId": task.id,
        "taskType": task.type,
        "taskDefName": task.name,
        "referenceTaskName": task.ref,
        "status": task.status.value,
        "input": run.task_input(task),
        "output": run.task_output(task),
        "retryCount": task.retry_count,
        "retriedTaskId": run.tasks[task.retry_of].id if task.retry_of else None,
        "reasonForIncompletion": task.reason or None,
        "createTime": task.scheduled,
        "updateTime": task.updated,
    })  # fmt: skip

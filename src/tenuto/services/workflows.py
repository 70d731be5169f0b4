"""Starting, following and ending workflows."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar
from uuid import NAMESPACE_URL, uuid5

from tenuto.engine.catalog import Pinned, inline
from tenuto.engine.engine import Engine
from tenuto.engine.hints import stepped
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, InvalidError, located
from tenuto.model.records import Kind
from tenuto.model.tasks import UNFINISHED
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules.tasks.run import Run
from tenuto.rules.tasks.terminate import terminate
from tenuto.rules.workflows.plan import Plan
from tenuto.rules.workflows.start import first_rows
from tenuto.services.metadata import compile_workflow, find_workflow
from tenuto.services.views import status_view, workflow_view

T = TypeVar("T")

_RECHECK_SECONDS = 2.0


class Workflows:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def start(self, request: StartWorkflowRequest, awaited_refs: Iterable[str] = ()) -> str:
        if request.external_input_payload_storage_path:
            raise InvalidError("`externalInputPayloadStoragePath` is not supported: send `input`")
        pinned = await self._definition(request)
        assert isinstance(pinned.program, Plan)
        if unknown := [ref for ref in awaited_refs if ref not in pinned.program.nodes]:
            raise InvalidError(f"`waitUntilTaskRef` names '{unknown[0]}', which is not a task")
        if request.idempotency_key:
            return await self._start_once(pinned, request)
        execution_id = self._engine.node.new_id()
        await self._create(execution_id, pinned, request)
        return execution_id

    async def execute(
        self, request: StartWorkflowRequest, seconds: float, until_refs: list[str], request_id: str
    ) -> Json:
        """Start a workflow, and wait until it or one of the named tasks has ended."""
        execution_id = await self.start(request, until_refs)

        def ready(run: Run) -> Json | None:
            tasks = (run.latest.get(ref) for ref in until_refs)
            if run.is_live and not any(task and task.status not in UNFINISHED for task in tasks):
                return None
            return _run_view(run, request_id, timed_out=False)

        reply = await self.wait(execution_id, ready, seconds)
        late = partial(_run_view, request_id=request_id, timed_out=True)
        return reply or await self._engine.read(execution_id, lambda run: ready(run) or late(run))

    async def wait(
        self, execution_id: str, ready: Callable[[Run], T | None], seconds: float
    ) -> T | None:
        """What `ready` first makes of the run, or None if time is up or the server is stopping."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        with self._engine.hints.watch(stepped(execution_id)) as watch:
            while (found := await self._engine.read(execution_id, ready)) is None:
                left = deadline - loop.time()
                if left <= 0 or not await watch.wait(min(left, _RECHECK_SECONDS)):
                    break
        return found

    async def get(self, execution_id: str, include_tasks: bool = True) -> Json:
        return await self._engine.read(execution_id, lambda run: workflow_view(run, include_tasks))

    async def status(self, execution_id: str, output: bool, variables: bool) -> Json:
        return await self._engine.read(
            execution_id, lambda run: status_view(run, output, variables)
        )

    async def terminate(self, execution_id: str, reason: str, actor: str) -> None:
        await self._engine.apply(execution_id, lambda run: terminate(run, reason, actor))

    async def _definition(self, request: StartWorkflowRequest) -> Pinned:
        if request.workflow_def is not None:
            await self._engine.catalog.catch_up()  # for the definitions of its tasks
            with located("workflowDef"):
                return inline(compile_workflow(request.workflow_def)[0])
        if not request.name:
            raise InvalidError("Either `name` or `workflowDef` is required")
        entry = await find_workflow(self._engine.catalog, request.name, request.version)
        return await self._engine.catalog.pinned(Kind.WORKFLOW, entry.hash)

    async def _start_once(self, pinned: Pinned, request: StartWorkflowRequest) -> str:
        """The id comes from the key, so of many racing starts the primary key lets one through."""
        assert isinstance(pinned.program, Plan)
        name, key = pinned.program.definition.name, request.idempotency_key
        earlier = await self._engine.store.count_started_with(name, key)
        execution_id = _keyed_id(name, key, max(earlier - 1, 0))
        if earlier and request.idempotency_strategy == "FAIL_ON_RUNNING":
            ended = await self._engine.read(execution_id, lambda run: not run.is_live)
            execution_id = _keyed_id(name, key, earlier) if ended else execution_id
        created = await self._create(execution_id, pinned, request)
        if not created and request.idempotency_strategy != "RETURN_EXISTING":
            raise ConflictError(f"The idempotencyKey '{key}' has already started {execution_id}")
        return execution_id

    async def _create(
        self, execution_id: str, pinned: Pinned, request: StartWorkflowRequest
    ) -> bool:
        assert isinstance(pinned.program, Plan)
        now = self._engine.store.now()
        rows = partial(first_rows, execution_id, pinned.program, pinned.hash, request, now)
        return await self._engine.create(execution_id, pinned, rows)


def _keyed_id(name: str, key: str, generation: int) -> str:
    return str(uuid5(NAMESPACE_URL, f"workflow\0{name}\0{key}\0{generation}"))


def _run_view(run: Run, request_id: str, timed_out: bool) -> Json:
    view = workflow_view(run)
    del view["workflowDefinition"]
    return view | {
        "targetWorkflowId": run.id,
        "targetWorkflowStatus": view["status"],
        "requestId": request_id,
        "signalTimeout": timed_out,
    }

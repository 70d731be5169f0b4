"""Tenuto inside your own Python process, with no server to start."""

import math
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import msgspec

from tenuto import app
from tenuto.loader import Workers, load_workers
from tenuto.model.agent_client import AgentClient, AgentStartRequest
from tenuto.model.codec import Json, encode, from_python
from tenuto.model.errors import ConflictError, InvalidError, UnavailableError
from tenuto.model.limits import DRAIN_SECONDS
from tenuto.model.tasks import TaskStatus
from tenuto.model.wire import convert
from tenuto.model.workflows import StartWorkflowRequest

_ACTOR = "embedded"


class Tenuto:
    """An async context manager. With no `db`, nothing outlasts it.

    `workers` are functions, or modules (or their names or paths) of `@tenuto.worker` functions.
    With `public_egress_only`, workflows and agents cannot call private addresses.
    Leaving waits up to `drain` seconds for calls in flight.
    """

    def __init__(
        self,
        db: str | Path | None = None,
        workers: Workers = (),
        *,
        public_egress_only: bool = False,
        drain: float = DRAIN_SECONDS,
    ) -> None:
        if not drain >= 0:
            raise InvalidError(f"`drain` must be 0 or more seconds, not {drain}")
        self._db = db
        self._settings = app.Settings(
            functions=load_workers(workers),
            public_egress_only=public_egress_only,
            drain_seconds=drain,
        )
        self._stack = AsyncExitStack()
        self._running: app.App | None = None

    async def __aenter__(self) -> Self:
        if self._running is not None:
            raise ConflictError("This Tenuto is already open")
        self._running = await self._stack.enter_async_context(_opened(self._db, self._settings))
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._app.drain()
        finally:
            self._running = None
            await self._stack.aclose()

    @property
    def _app(self) -> app.App:
        if self._running is None:
            raise ConflictError("This Tenuto is not open: use it inside `async with`")
        return self._running

    @property
    def agents(self) -> AgentClient:
        """The agent runtime, for running an agent with no workflow around it."""
        return self._app.services.agents(_ACTOR)

    async def deploy(self, agent: Json) -> int:
        """Store an agent's config under its name, and return its version."""
        deployed = await self.agents.deploy(AgentStartRequest(agent_config=_object(agent)))
        return deployed.version

    async def register(self, workflow: Json) -> None:
        """Store a workflow's definition, in place of any with the same name and version."""
        await self._app.services.metadata.register_workflow(_object(workflow), overwrite=True)

    async def start(self, workflow: Json | str, input: Json | None = None) -> str:
        """Start a definition, or the registered one of that name. Returns the workflow's id."""
        fields = {"name" if isinstance(workflow, str) else "workflowDef": workflow, "input": input}
        request = convert(from_python(fields), StartWorkflowRequest)
        return await self._app.services.workflows.start(request)

    async def wait(self, id: str) -> Json:
        """The workflow, once it has ended in any way."""
        workflows = self._app.services.workflows
        if not await workflows.wait(id, lambda run: None if run.is_live else True, math.inf):
            raise UnavailableError(f"Tenuto was closed before workflow {id} ended")
        return await self.get(id)

    async def run(self, workflow: Json | str, input: Json | None = None) -> Json:
        """Start a workflow and wait for it."""
        return await self.wait(await self.start(workflow, input))

    async def get(self, id: str) -> Json:
        """The workflow as it is now, in the shape that the REST API gives it."""
        view = await self._app.services.workflows.get(id)
        return msgspec.json.decode(encode(view), type=Json)  # a copy, which the caller may change

    async def answer(self, id: str, ref: str, output: Json) -> None:
        """Complete the waiting task with this reference name, such as a HUMAN task."""
        await self._app.services.tasks.update_by_reference(
            id, ref, TaskStatus.COMPLETED, _object(output), "", _ACTOR
        )

    async def terminate(self, id: str, reason: str = "") -> None:
        """End a workflow, and cancel its agents' runs."""
        await self._app.services.workflows.terminate(id, from_python(reason), _ACTOR)


@asynccontextmanager
async def _opened(db: str | Path | None, settings: app.Settings) -> AsyncIterator[app.App]:
    async with AsyncExitStack() as stack:
        if db is None:
            db = Path(stack.enter_context(TemporaryDirectory(prefix="tenuto-")), "tenuto.db")
        yield await stack.enter_async_context(app.running(await app.open_store(db), settings))


def _object(value: object) -> Json:
    checked: Json = convert(from_python(value), Json)
    return checked

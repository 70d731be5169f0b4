"""Starting, following and ending workflows."""

import asyncio
from collections.abc import Callable, Iterable
from hashlib import blake2s
from typing import TypeVar
from uuid import NAMESPACE_URL, uuid5

from tenuto.engine.engine import Engine
from tenuto.engine.notifications import run_changed, state_changed
from tenuto.model.codec import Json, whole_characters
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.model.limits import MAX_POSTED_MESSAGES
from tenuto.model.records import Execution
from tenuto.model.scopes import qualified
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules.agents import AgentRun, control, pauses
from tenuto.rules.tasks import posted_messages
from tenuto.rules.tasks.commands import terminate
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.plan import Plan
from tenuto.services.agents.tree import message_reader, survey
from tenuto.services.inbox import note_shown
from tenuto.services.views import status_view, workflow_view
from tenuto.services.workflows.launch import Launch, prepare

T = TypeVar("T")

_RECHECK_SECONDS = 2.0


class Workflows:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def start(self, request: StartWorkflowRequest, awaited_refs: Iterable[str] = ()) -> str:
        self._engine.check_room()
        launch = await prepare(self._engine, request)
        plan = launch.pinned.program
        known = plan.nodes if isinstance(plan, Plan) else ()
        unknown = [ref for ref in awaited_refs if ref not in known]
        if unknown := [ref for ref in unknown if ref.rpartition("__")[0] not in known]:
            raise InvalidError(f"`waitUntilTaskRef` names '{unknown[0]}', which is not a task")
        if request.idempotency_key:
            return await self.start_once(launch, request)
        execution_id = self._engine.node.new_id()
        await launch.create(execution_id)
        return execution_id

    async def wait(
        self,
        execution_id: str,
        ready: Callable[[Run], T | None],
        seconds: float,
        topic: Callable[[str], str] = run_changed,
    ) -> T | None:
        """What `ready` first makes of the run, or None if time is up or the server is stopping."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        with self._engine.notifications.watch(topic(execution_id)) as watch:
            while (found := await self._engine.read(execution_id, ready)) is None:
                left = deadline - loop.time()
                if left <= 0 or not await watch.wait(min(left, _RECHECK_SECONDS)):
                    break
        return found

    async def wait_for_end(self, execution_id: str, seconds: float, or_pause: bool) -> None:
        """Other commits do not wake it, so a caller who waits adds nothing to a step's cost."""

        def has_stopped(run: Run) -> bool | None:
            return not run.is_live or (or_pause and bool(run.open_pauses)) or None

        await self.wait(execution_id, has_stopped, seconds, state_changed)

    async def get(self, execution_id: str, include_tasks: bool = True) -> Json:
        """The SDK's stream falls back on this, and learns of an agent's pauses from its tasks."""
        view, new = await self._engine.read(
            execution_id, lambda run: (workflow_view(run, include_tasks), pauses.unseen(run))
        )
        if new and include_tasks:
            await note_shown(self._engine, execution_id, new)
        return view

    async def status(self, execution_id: str, output: bool, variables: bool) -> Json:
        return await self._engine.read(
            execution_id, lambda run: status_view(run, output, variables)
        )

    async def terminate(self, execution_id: str, reason: str, actor: str) -> None:
        await self._engine.apply(execution_id, lambda run: terminate(run, reason, actor))

    async def post_message(self, execution_id: str, payload: Json, key: str) -> str:
        """A post with a key can be repeated, and is stored once."""
        engine = self._engine
        digest = key and blake2s(whole_characters(key).encode(), digest_size=16).hexdigest()

        def posted(run: Run) -> str | None:
            return run.execution.message_keys.get(digest)

        def post(run: Run) -> str:
            if message_id := posted(run):
                return message_id
            if isinstance(run, AgentRun):
                message_id = control.post_message(run, payload)
            else:
                message_id = posted_messages.post(run, payload)
            if digest:
                known = [*run.execution.message_keys.items(), (digest, message_id)]
                run.execution.message_keys = dict(known[-MAX_POSTED_MESSAGES:])
            return message_id

        if await engine.read(execution_id, lambda run: isinstance(run, AgentRun)):
            # The first post may have gone to another run of the tree.
            earlier = await survey(engine, execution_id, posted, ended_too=True) if digest else []
            if message_id := next(filter(None, earlier), None):
                return message_id
            execution_id = await message_reader(engine, execution_id)
        return await engine.apply(execution_id, post)

    async def start_once(
        self, launch: Launch, request: StartWorkflowRequest, starter: str = ""
    ) -> str:
        """The id comes from the key, so of many racing starts the primary key lets one through.

        A `starter` that repeats its start is never refused for its own idempotency key.
        """
        name, key, read = launch.name, request.idempotency_key, self._engine.read

        def sign(execution: Execution) -> None:
            execution.starter = starter

        def is_own(run: Run) -> bool:
            return bool(starter) and run.execution.starter == starter

        earlier = await self._engine.store.count_started_with(name, key)
        execution_id = _keyed_id(name, key, max(earlier - 1, 0))
        if earlier and request.idempotency_strategy == "FAIL_ON_RUNNING":
            over = await read(execution_id, lambda run: not run.is_live and not is_own(run))
            execution_id = _keyed_id(name, key, earlier) if over else execution_id
        created = await launch.create(execution_id, sign)
        may_exist = request.idempotency_strategy == "RETURN_EXISTING"
        if not created and not may_exist and not await read(execution_id, is_own):
            raise ConflictError(f"The idempotencyKey '{key}' has already started {execution_id}")
        return execution_id


def _keyed_id(name: str, key: str, generation: int) -> str:
    return str(uuid5(NAMESPACE_URL, f"workflow\0{name}\0{qualified(key)}\0{generation}"))

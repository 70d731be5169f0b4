"""Forks: new runs that go on from a step of another, in the world that it recorded."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

from msgspec.structs import replace

from tenuto.engine.catalog import inline
from tenuto.engine.engine import Engine
from tenuto.model.agent_client import AgentStarted, AgentStartRequest
from tenuto.model.budgets import Budget
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.recordings import RecordedRun
from tenuto.model.records import TOOLS_STEP, Execution, Rewind, Rows
from tenuto.model.scopes import qualified
from tenuto.model.tasks import SUB_WORKFLOW, TaskStatus
from tenuto.model.worlds import ForkRequest, RecordedCall, World
from tenuto.rules.agents import (
    Agent,
    AgentRun,
    children,
    fork,
    required_workers,
    start,
    tool_arguments,
)
from tenuto.rules.replay.record import record
from tenuto.rules.tasks.run import Run
from tenuto.rules.worlds import world_from
from tenuto.services.access.scopes import check_fields
from tenuto.services.agents.agents import Agents
from tenuto.services.agents.media import Media
from tenuto.services.agents.views import as_agent
from tenuto.store.scopes import in_scope

_FORKS = """
    SELECT id FROM executions WHERE correlation_id = $1 AND {}
    ORDER BY created DESC LIMIT 100"""


class _Original(NamedTuple):
    execution: Execution
    input: Json
    agent: Agent


class Forks:
    def __init__(self, engine: Engine, actor: str) -> None:
        self._engine, self._actor = engine, actor

    async def of(self, execution_id: str) -> list[str]:
        """The latest first. They are looked up, so that the original is never written to."""
        values = [_label(execution_id)]
        statement = _FORKS.format(" AND ".join(["parent_id IS NULL", *in_scope("number", values)]))
        return [id for (id,) in await self._engine.store.select(statement, *values)]

    async def create(self, execution_id: str, request: ForkRequest) -> AgentStarted:
        check_fields(request)
        engine, key = self._engine, qualified(request.idempotency_key)
        id = str(uuid5(NAMESPACE_URL, f"fork\0{execution_id}\0{key}")) if key else ""
        if id:
            with suppress(NotFoundError):  # a repeat, even if the original has gone since
                return await engine.read(id, _started)
        id = id or engine.node.new_id()
        engine.check_room()
        top = await engine.read(execution_id, _original)
        agent, version = await self._agent(top, request)
        back = await engine.read(execution_id, partial(_rewind, request=request, agent=agent))
        while above := await self._parent(top, back):
            top, back = above
            agent, version = top.agent, top.execution.version
        world = await self._world(top, agent)
        world.live = ["*"] if request.tools == "live" else []
        pinned, was = inline(agent), top.execution
        asked = AgentStartRequest(version=version, context=top.input["context"])
        asked.state, asked.budget = was.caller_state, _start_budget(top)
        asked.labels = was.labels
        if was.deadline and not top.agent.config.timeout_seconds:
            asked.timeout_seconds = (was.deadline - (was.clock_started or was.created)) // 1000

        def rows() -> Rows:
            first = start.first_rows(id, agent, pinned.hash, asked, None, engine.store.now())
            first.input = top.input | {"session_id": ""}
            run = first.execution
            run.scope = was.scope
            run.forked_from, run.forked_at = execution_id, request.at
            run.correlation_id, run.created_by = _label(execution_id), self._actor
            run.task_to_domain, run.prices = was.task_to_domain, run.prices | was.prices
            fork.enter(first, world)
            fork.resume(first, back, engine.node.new_id)
            return first

        media = top.input["media"]
        await engine.create(
            id, pinned, await Media(engine).kept_for(id, media, rows) if media else rows
        )
        return await engine.read(id, _started)

    async def _agent(self, original: _Original, request: ForkRequest) -> tuple[Agent, int]:
        config, was = request.agent_config, original.execution
        if config is not None and request.version is not None:
            raise InvalidError("Give either `agentConfig` or `version`")
        if config is None and request.version is None and not request.model:
            return original.agent, was.version
        asked = AgentStartRequest(prompt="-", model=request.model, budget=_start_budget(original))
        if request.version is None:
            asked.agent_config = original.agent.source if config is None else config
        else:
            asked.name, asked.version = was.name, request.version
        pinned, _ = await Agents(self._engine, self._actor).prepare(asked)
        assert isinstance(pinned.program, Agent)
        if (name := pinned.program.config.name) != was.name:  # its tasks' references hold it
            raise InvalidError(f"The fork's agent must be named '{was.name}', not '{name}'")
        return pinned.program, request.version or was.version

    async def _parent(self, child: _Original, below: Rewind) -> tuple[_Original, Rewind] | None:
        """The agent that started a run is forked too, at that task, so the team goes on."""

        def look(run: Run) -> tuple[_Original, Rewind] | None:
            task = run.by_id.get(child.execution.parent_task_id)
            if task is None or not isinstance(run, AgentRun):
                return None
            back = _rewind(run, ForkRequest(task.ref), run.agent.declared)
            back.below = {task.ref: below}
            return _original(run), back

        if child.execution.parent_id:
            with suppress(NotFoundError):
                return await self._engine.read(child.execution.parent_id, look)
        return None

    async def _world(self, top: _Original, agent: Agent) -> World:
        runs: dict[str, RecordedRun] = {}
        arguments: dict[str, Json] = {}
        replies: list[RecordedCall] = []

        def look(run: Run) -> list[str]:
            runs[run.id] = record(run)
            calls = [task for task in run.tasks.values() if task.step == TOOLS_STEP]
            arguments.update({task.id: tool_arguments(task) for task in calls})
            if run.id == top.execution.id or agent.children == top.agent.children:
                replies.extend(
                    _replies_of_tools(run, agent if run.id == top.execution.id else None)
                )
            return children.ids_of(run, ended_too=True) if isinstance(run, AgentRun) else []

        ids = await self._engine.read(top.execution.id, look)
        for run_id in ids:  # which grows on the way
            if run_id not in runs:
                with suppress(NotFoundError):  # it has yet to start, or was removed
                    ids += await self._engine.read(run_id, look)
        world = world_from(list(runs.values()), arguments)
        world.calls += replies
        return world


def _replies_of_tools(run: Run, successor: Agent | None) -> list[RecordedCall]:
    """An agent that is called as a tool has its recorded reply too, unless the fork changes it."""
    if not isinstance(run, AgentRun):
        return []
    before, after = run.agent.children, (successor or run.agent).children
    return [
        RecordedCall(
            t.name, tool_arguments(t), t.output, type=t.type, replaced=t.replaced, path="-"
        )
        for t in run.latest.values()
        if (t.step, t.type, t.status) == (TOOLS_STEP, SUB_WORKFLOW, TaskStatus.COMPLETED)
        if before.get(t.name) == after.get(t.name)
    ]


def _rewind(any_run: Run, request: ForkRequest, agent: Agent) -> Rewind:
    run = as_agent(any_run)
    answers = {task.id: task.answer for task in record(run).tasks if task.answer}
    return fork.rewind(run, answers, request.at, agent, request.result, request.message)


def _original(run: Run) -> _Original:
    return _Original(replace(run.execution), run.input, as_agent(run).agent.declared)


def _start_budget(original: _Original) -> Budget | None:
    """The one that its start gave in place of the agent's own."""
    usage = original.execution.budget_usage
    return usage.budget if usage and usage.budget != original.agent.budget else None


def _started(run: Run) -> AgentStarted:
    workers = required_workers(as_agent(run).agent.declared)
    return AgentStarted(run.id, run.execution.name, workers, run.execution.created)


def _label(execution_id: str) -> str:
    return f"fork:{execution_id}"

"""A run and its descendants, acting as one run.

A pause stays in the run that opened it. A parent finds it by searching its children.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.model.agent_client import AgentStatus
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, NotFoundError
from tenuto.model.records import Execution
from tenuto.rules.agents import AgentRun, children, control, pauses, stop_run
from tenuto.rules.tasks.run import Run
from tenuto.services.agents.views import as_agent, status_view

T = TypeVar("T")


async def survey(
    engine: Engine, execution_id: str, view: Callable[[AgentRun], T], ended_too: bool = False
) -> list[T]:
    """A view of the run, then of each agent's run below it that is being waited for."""

    def look(run: Run) -> tuple[list[T], list[str]]:
        is_seen = run.id == execution_id or isinstance(run, AgentRun)
        return [view(as_agent(run))] if is_seen else [], children.ids_of(run, ended_too)

    views, below = await engine.read(execution_id, look)
    for child_id in below:  # which grows on the way
        with suppress(NotFoundError):  # it has yet to start, or was removed
            seen, further = await engine.read(child_id, look)
            views += seen
            below += further
    return views


async def status(engine: Engine, execution_id: str) -> AgentStatus:
    statuses = await survey(engine, execution_id, status_view)
    own, waiting = statuses[0], _longest_waiting(statuses)
    if len(statuses) > 1:
        own.missing_workers = sorted({name for each in statuses for name in each.missing_workers})
    if waiting is own:
        return own
    whose = {"executionId": waiting.execution_id, "agentName": waiting.agent_name}
    return replace(
        own,
        is_waiting=True,
        pending_tool=(waiting.pending_tool or {}) | whose,
        text=waiting.text,
        waiting_since=waiting.waiting_since,
    )


async def addressee(engine: Engine, execution_id: str, answer: Json, key: str) -> str:
    """The run that an answer is for. If there is none, the given run will say why."""
    if not await engine.read(execution_id, lambda run: children.ids_of(run, ended_too=True)):
        return execution_id
    statuses = await survey(engine, execution_id, status_view)
    waiting, pause_id = _longest_waiting(statuses).execution_id, answer.get("pauseId")
    if "verdicts" in answer and pause_id is None and sum(s.is_waiting for s in statuses) > 1:
        # Calls in different runs can have the same id.
        raise ConflictError("The answer is ambiguous: several runs wait, so name a `pauseId`")
    if not key and pause_id is None:
        return waiting

    def if_addressed(run: AgentRun) -> str:
        repeat = key and any(pause.answer_key == key for pause in run.pauses.values())
        return run.id if repeat or str(pause_id) in run.by_id else ""

    addressed = await survey(engine, execution_id, if_addressed, ended_too=True)
    return next(filter(None, addressed), waiting)


async def has_settled_a_pause(engine: Engine, execution_id: str) -> bool:
    return any(await survey(engine, execution_id, pauses.has_settled_one, ended_too=True))


async def stop(engine: Engine, execution_id: str, actor: str) -> None:
    def command(run: Run) -> None:
        stop_run(as_agent(run), actor)

    await engine.apply(execution_id, command)
    for child_id in (await survey(engine, execution_id, lambda run: run.id))[1:]:
        with suppress(NotFoundError):
            await engine.apply(child_id, command)


async def pass_on_stop(engine: Engine, child: Execution) -> None:
    """For a child that a stop has missed, since it had yet to start or the server died."""
    if (actor := await engine.read(child.parent_id, children.stopped_by)) is not None:
        await stop(engine, child.id, actor)


async def signal(engine: Engine, execution_id: str, message: str) -> None:
    _, *below = await survey(engine, execution_id, control.takes_signal)
    await engine.apply(
        execution_id, lambda run: control.signal_tree(as_agent(run), message, any(below))
    )
    await propagate(engine, execution_id)


async def propagate(engine: Engine, parent_id: str) -> None:
    def agents_children(run: Run) -> list[str]:
        in_a_tree = isinstance(run, AgentRun) or run.execution.root_id != run.id
        return children.ids_of(run) if in_a_tree else []

    for child_id in await engine.read(parent_id, agents_children):
        with suppress(NotFoundError):  # it has yet to start, and catches up when it does
            await propagate_to(engine, parent_id, child_id)


async def propagate_to(engine: Engine, parent_id: str, child_id: str) -> None:
    """Read the parent again after each change: it may have been suspended or resumed since."""
    while True:
        given = await engine.read(parent_id, partial(control.for_child, child_id=child_id))
        if not await engine.read(child_id, partial(control.is_behind, given=given)):
            return
        await engine.apply(child_id, partial(control.catch_up, given=given))
        await propagate(engine, child_id)


async def message_reader(engine: Engine, execution_id: str) -> str:
    """The run that has waited longest for a message, or else the nearest that can read one."""

    def claim(run: AgentRun) -> tuple[float, str] | None:
        can_read = run.is_live and control.reads_messages(run)
        return (control.awaits_message_since(run), run.id) if can_read else None

    readers = filter(None, await survey(engine, execution_id, claim))
    return min(readers, key=lambda reader: reader[0], default=(0, execution_id))[1]


def _longest_waiting(statuses: list[AgentStatus]) -> AgentStatus:
    """Or the first, if none waits."""
    waiting = (status for status in statuses if status.is_waiting)
    return min(waiting, key=lambda status: status.waiting_since or 0, default=statuses[0])

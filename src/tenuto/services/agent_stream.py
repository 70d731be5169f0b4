"""An agent run's events. Every reader reads the table, so a late or slow one misses nothing."""

from collections.abc import AsyncIterator
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.engine.hints import stepped
from tenuto.model.codec import Json
from tenuto.model.errors import UnavailableError
from tenuto.model.records import Event
from tenuto.rules.tasks.run import Run
from tenuto.services.agent_views import as_agent, event_view

FINAL_EVENTS = ("done", "error")

_PAGE = 200
_RECHECK_SECONDS = 2.0


async def follow(engine: Engine, execution_id: str, after: int) -> AsyncIterator[Json]:
    with engine.hints.watch(stepped(execution_id)) as watch:
        while True:
            live, restarted_at = await engine.read(execution_id, _standing)
            after = max(after, restarted_at)
            page = await engine.store.events(execution_id, after, _PAGE)
            if not page and not live:
                page = await _final_event(engine, execution_id)
            for event in await engine.read(execution_id, partial(_views, page=page)):
                if event["type"] not in FINAL_EVENTS:
                    yield event
                elif await _still_final(engine, execution_id, event["id"]):
                    yield event
                    return
                after = event["id"]
            if not page and not await watch.wait(_RECHECK_SECONDS):
                raise UnavailableError("The server is stopping")


def _standing(run: Run) -> tuple[bool, int]:
    return run.is_live, as_agent(run).progress.stream_after


async def _still_final(engine: Engine, execution_id: str, event_id: int) -> bool:
    """Not if an operator has reopened the run since."""
    ended = await engine.read(execution_id, lambda run: not run.is_live)
    return ended and await engine.store.last_event(execution_id) == event_id


async def _final_event(engine: Engine, execution_id: str) -> list[tuple[int, Event]]:
    """For a reader who claims to be past the end. The SDK takes a silent close for success."""
    return await engine.store.events(
        execution_id, await engine.store.last_event(execution_id) - 1, 1
    )


def _views(run: Run, page: list[tuple[int, Event]]) -> list[Json]:
    # A restart may have deleted an event's task since the page was read.
    kept = (entry for entry in page if not entry[1].task or entry[1].task in run.tasks)
    return [event_view(run, event_id, event) for event_id, event in kept]

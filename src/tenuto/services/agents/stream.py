"""An agent run's events, and those of its descendants, in the order of their commits.

Every reader reads the tree's table, so a late or slow one misses nothing.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from itertools import groupby

from tenuto.engine.engine import Engine
from tenuto.engine.notifications import run_changed, text_written
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.model.records import Event
from tenuto.rules.tasks.run import Run
from tenuto.services.agents.text_deltas import TextDeltas
from tenuto.services.agents.views import as_agent, event_view
from tenuto.services.inbox import note_shown

FINAL_EVENTS = ("done", "error")

# The SDK takes these for the outcome of the run that it follows, whichever run they come from.
_NOT_PASSED_UP = (*FINAL_EVENTS, "guardrail_fail")
_PAGE = 200
_RECHECK_SECONDS = 2.0

Page = list[tuple[int, Event]]


async def follow_with_text(engine: Engine, execution_id: str, after: int) -> AsyncIterator[Json]:
    root_id = await engine.read(execution_id, lambda run: run.execution.root_id)
    with engine.live_text.reading(root_id) as reader:
        deltas = TextDeltas(engine, execution_id, reader)
        yield deltas.reset()
        async with aclosing(follow(engine, execution_id, after, deltas)) as events:
            async for event in events:
                await deltas.wait_for_turn()
                yield event


async def follow(
    engine: Engine, execution_id: str, after: int, deltas: TextDeltas | None = None
) -> AsyncGenerator[Json]:
    root_id = await engine.read(execution_id, lambda run: run.execution.root_id)
    stream = _Stream(engine, execution_id, root_id)
    topics = [run_changed(root_id), text_written(root_id)] if deltas else [run_changed(root_id)]
    with engine.notifications.watch(*topics) as watch:
        while True:
            live, restarted_at = await engine.read(execution_id, _liveness)
            after = max(after, restarted_at)
            page = await engine.store.events(root_id, after, _PAGE)
            if not page and not live:
                # The reader claims to be past the end. The SDK takes a silent close for success.
                page = await stream.last_final_event()
            final = None
            for event in await stream.views(page):
                if event["type"] not in FINAL_EVENTS:
                    yield event
                elif await stream.ends_with(event["id"]):
                    final = event
                    break
            if deltas:
                for event in await deltas.catch_up(entry.source or root_id for _, entry in page):
                    yield event
            if final:
                yield final
                return
            if page:
                after = page[-1][0]
            elif not await watch.wait(_RECHECK_SECONDS):
                raise UnavailableError("The server is stopping")


class _Stream:
    """One run's share of its tree's events."""

    def __init__(self, engine: Engine, execution_id: str, root_id: str) -> None:
        self._engine, self._id, self._root_id = engine, execution_id, root_id

    async def views(self, page: Page) -> list[Json]:
        views: list[Json] = []
        for source, entries in groupby(page, lambda entry: self._source(entry[1])):
            shown = [e for e in entries if source == self._id or e[1].type not in _NOT_PASSED_UP]
            with suppress(NotFoundError):  # a child may have been removed
                if await self._covers(source):
                    views += await self._engine.read(source, partial(_views, page=shown))
                    if asked := _pause_ids(shown):
                        await note_shown(self._engine, source, asked)
        return views

    async def ends_with(self, event_id: int) -> bool:
        """Not if an operator has reopened the run since."""
        ended = await self._engine.read(self._id, lambda run: not run.is_live)
        return ended and event_id in dict(await self.last_final_event())

    async def last_final_event(self) -> Page:
        """Other runs of the tree may have written after it, if only that they were cancelled."""
        store = self._engine.store
        end, size = await store.last_event(self._root_id), 1
        while end > 0:
            for entry in reversed(await store.events(self._root_id, max(end - size, 0), size)):
                if entry[1].type in FINAL_EVENTS and self._source(entry[1]) == self._id:
                    return [entry]
            end, size = end - size, _PAGE
        return []

    def _source(self, event: Event) -> str:
        return event.source or self._root_id

    async def _covers(self, source: str) -> bool:
        if self._id == self._root_id:
            return True
        while source not in (self._id, self._root_id):
            source = await self._engine.read(source, lambda run: run.execution.parent_id)
        return source == self._id


def _pause_ids(page: Page) -> list[str]:
    return [event.fields["pendingTool"]["pauseId"] for _, event in page if event.type == "waiting"]


def _liveness(run: Run) -> tuple[bool, int]:
    return run.is_live, as_agent(run).state.stream_after


def _views(run: Run, page: Page) -> list[Json]:
    # A restart may have deleted an event's task since the page was read.
    kept = (entry for entry in page if not entry[1].task or entry[1].task in run.tasks)
    return [event_view(run, event_id, event) for event_id, event in kept]

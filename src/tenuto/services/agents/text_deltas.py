"""The events that keep one reader's copy of each run's text equal to what the run is saying.

Stored rows decide which attempt counts and what the answer is. So a piece that is lost, late or
from a dead node can delay the text, but cannot leave it wrong.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from tenuto.engine.engine import Engine
from tenuto.engine.live_text import Attempt, Reader
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.rules.agents import current_text, hides_child
from tenuto.rules.tasks.run import Run


class TextDeltas:
    def __init__(self, engine: Engine, execution_id: str, reader: Reader) -> None:
        self._engine, self._id, self._reader = engine, execution_id, reader
        self._shown: dict[str, str] = {}  # by run
        self._speaking: set[str] = set()  # the live runs whose text may yet be withdrawn
        self._visible: dict[str, bool] = {}

    def reset(self) -> Json:
        """A reader that reconnects may hold text of which this stream knows nothing."""
        return self._event("text_reset", self._id)

    async def wait_for_turn(self) -> None:
        """A tree's readers all wake at once. Other callers are served between them."""
        async with self._reader.turns:
            await asyncio.sleep(0)

    async def catch_up(self, moved: Iterable[str]) -> list[Json]:
        news, self._reader.news = self._reader.news, set()
        events: list[Json] = []
        for run_id in dict.fromkeys([*moved, *news, *self._speaking, self._id]):
            with suppress(NotFoundError):  # a child may have been removed
                if await self._may_show(run_id):
                    events += self._change_to(run_id, await self._engine.read(run_id, self._text))
        return events

    def _text(self, run: Run) -> str:
        heard = self._reader.text_of
        text = current_text(run, lambda turn: heard(Attempt(run.id, turn.seq, turn.poll_count)))
        if text and run.is_live:
            self._speaking.add(run.id)
        else:
            self._speaking.discard(run.id)
        return text

    def _change_to(self, run_id: str, text: str) -> list[Json]:
        shown, self._shown[run_id] = self._shown.get(run_id, ""), text
        events = []
        if not text.startswith(shown):
            events.append(self._event("text_withdrawn", run_id))
            shown = ""
        if more := text[len(shown) :]:
            events.append(self._event("text_delta", run_id) | {"content": more})
        return events

    async def _may_show(self, run_id: str) -> bool:
        if run_id not in self._visible:
            self._visible[run_id] = await self._is_visible(run_id)
        return self._visible[run_id]

    async def _is_visible(self, run_id: str) -> bool:
        """It is the followed run, or below it, and no run between the two hides it."""
        if run_id == self._id:
            return True
        child = await self._engine.read(run_id, lambda run: run.execution)
        if run_id == child.root_id or not await self._may_show(child.parent_id):
            return False
        task_id = child.parent_task_id
        return not await self._engine.read(child.parent_id, lambda run: hides_child(run, task_id))

    def _event(self, event_type: str, run_id: str) -> Json:
        return {"type": event_type, "executionId": run_id, "timestamp": self._engine.store.now()}

"""Everything that waits for a person, and their answers."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.model.records import Execution, Pause, TaskRecord
from tenuto.rules.agents import answers, pauses
from tenuto.rules.tasks.deadlines import first_deadline
from tenuto.rules.tasks.run import Run
from tenuto.store import pauses as stored


class Inbox:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    async def search(
        self, execution_id: str, start: int, size: int, labels: dict[str, str] | None = None
    ) -> Json:
        among = await stored.family(self._store, execution_id) if execution_id else None
        if execution_id and not among:
            raise NotFoundError(f"No such execution: {execution_id}")
        total, page = await stored.still_open(self._store, among, start, size, labels or {})
        return {"pauses": await self._show(page), "totalHits": total}

    async def read(self, pause_id: str) -> Json:
        return (await self._show([await self._find(pause_id)]))[0]

    async def answer(self, pause_id: str, given: Json, actor: str) -> Json:
        def command(run: Run) -> Json:
            pause = answers.answer(run, pause_id, given, actor)
            return pause_view(run.execution, run.tasks[pause.task], pause)

        return await self._engine.apply((await self._find(pause_id)).execution.id, command)

    async def _show(self, page: list[stored.Found]) -> list[Json]:
        new = [(run.id, [pause.id]) for run, _, pause in page if pause.unseen and not pause.closed]
        await asyncio.gather(*(note_shown(self._engine, *each) for each in new))
        return [pause_view(*found) for found in page]

    async def _find(self, pause_id: str) -> stored.Found:
        if found := await stored.by_id(self._store, pause_id):
            return found
        raise NotFoundError(f"No such pause: {pause_id}")


def pause_view(execution: Execution | stored.RunName, task: TaskRecord, pause: Pause) -> Json:
    view = {
        "id": pause.id,
        "kind": pause.kind,
        "executionId": execution.id,
        "rootId": execution.root_id,
        "name": execution.name,
        "taskRefName": task.ref,
        "status": task.status,
        "openedAt": pause.opened,
        "responseSchema": answers.response_schema(pause, task),
    }
    if calls := pauses.gated_calls(pause):
        view["calls"] = [pauses.shown(call) for call in calls]
    else:
        question = pause.question or as_text(task.input.get("question") or task.name)
        view |= {"question": question, "details": task.input}
    if deadline := first_deadline(task):
        view["deadline"] = deadline.at
    if pause.default is not None:
        view["default"] = pause.default
    if pause.closed:
        view["closedAt"] = pause.closed
    if pause.closed and pause.answered_by:
        view |= {"answer": task.output, "answeredBy": pause.answered_by, "answeredAt": pause.closed}
        if pauses.is_yes_or_no(pause) and pauses.VERDICTS not in task.output:
            view["approved"] = pauses.verdict_of(task).approved is True
    return view


async def note_shown(engine: Engine, execution_id: str, pause_ids: Iterable[str]) -> None:
    """Mark pauses as seen, so that an answer without a `pauseId` may settle them."""
    with suppress(NotFoundError, UnavailableError):
        if new := (await engine.read(execution_id, pauses.unseen)).intersection(pause_ids):
            await engine.apply(execution_id, partial(pauses.note_seen, pause_ids=new))

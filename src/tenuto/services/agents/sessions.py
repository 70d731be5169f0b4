"""Conversations: starting a run in one, and listing, reading and deleting them."""

from collections.abc import Callable

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.engine.scopes import stamp
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.model.records import Rows
from tenuto.model.scopes import current_scope, qualified
from tenuto.rules.agents import as_messages
from tenuto.store import session_turns
from tenuto.store.protocol import Store


async def with_past(store: Store, first_rows: Callable[[], Rows]) -> Callable[[], Rows]:
    """`first_rows`, with the conversation as it stands now."""
    known = first_rows()
    stamp(known.execution, current_scope.get())
    await session_turns.add_past(store, known)

    def rows() -> Rows:
        first = first_rows()
        first.execution.session_history = known.execution.session_history
        return replace(first, past=known.past, size=known.size)

    return rows


class Sessions:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store

    async def search(self, agent: str, start: int, size: int) -> Json:
        total, page = await session_turns.summaries(self._store, agent, start, size)
        results = [
            {
                "sessionId": summary.session_id,
                "agentName": summary.agent,
                "runCount": summary.runs,
                "startTime": summary.started,
                "updateTime": summary.ended,
            }
            for summary in page
        ]
        return {"totalHits": total, "results": results}

    async def read(self, session_id: str, agent: str) -> Json:
        runs = [
            {
                "executionId": turn.run_id,
                "agentName": turn.agent,
                "status": turn.status,
                "startTime": turn.started,
                "endTime": turn.ended,
                "messages": as_messages(turn.messages),
            }
            for turn in await session_turns.read(self._store, qualified(session_id), agent)
        ]
        if not runs:
            raise _unknown(session_id)
        return {"sessionId": session_id, "runs": runs}

    async def delete(self, session_id: str, agent: str) -> None:
        if not await self._engine.remove_conversation(qualified(session_id), agent):
            raise _unknown(session_id)


def _unknown(session_id: str) -> NotFoundError:
    return NotFoundError(f"No such conversation: {session_id}")

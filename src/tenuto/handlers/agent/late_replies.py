"""Keeps a send going after its task is stopped, since the reply has the remote id to cancel."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from tenuto.model.codec import Json
from tenuto.model.errors import TenutoError

KEPT_SECONDS = 240


class LateReplies:
    def __init__(self) -> None:
        self._task_ids: dict[str, asyncio.Task[str]] = {}

    async def first(self, key: str, events: AsyncGenerator[Json]) -> Json | None:
        """The first event. If the wait for it is cancelled, the request goes on for `task_id`."""
        reading = asyncio.create_task(_next(events))
        unread: AsyncGenerator[Json] | None = events
        try:
            await asyncio.wait([reading])
            unread = None
        finally:
            found = self._task_ids[key] = asyncio.create_task(_task_id(reading, unread))
            asyncio.get_running_loop().call_later(KEPT_SECONDS, self._forget, key, found)
        return reading.result()

    async def task_id(self, key: str) -> str:
        found = self._task_ids.get(key)
        return await asyncio.shield(found) if found else ""

    def _forget(self, key: str, found: asyncio.Task[str]) -> None:
        found.cancel()
        if self._task_ids.get(key) is found:
            del self._task_ids[key]


async def _next(events: AsyncGenerator[Json]) -> Json | None:
    return await anext(events, None)


async def _task_id(reading: asyncio.Task[Json | None], unread: AsyncGenerator[Json] | None) -> str:
    with suppress(TenutoError, TimeoutError):
        event = await asyncio.wait_for(reading, KEPT_SECONDS / 2) or {}
        if unread:
            await unread.aclose()
        return str(event.get("id") or event.get("taskId") or "")
    return ""

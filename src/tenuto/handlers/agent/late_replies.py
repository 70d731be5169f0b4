"""Sends whose task was stopped before the reply came. Only that reply names what to cancel."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from tenuto.model.codec import Json
from tenuto.model.errors import TenutoError

KEPT_SECONDS = 120


class LateReplies:
    def __init__(self) -> None:
        self._awaited: dict[str, asyncio.Task[Json | None]] = {}

    async def first(self, key: str, events: AsyncGenerator[Json]) -> Json | None:
        """The first event. If the wait for it is cancelled, the request goes on for `claim`."""
        reading = asyncio.create_task(_next(events))
        try:
            await asyncio.wait([reading])
        except asyncio.CancelledError:
            late = self._awaited[key] = asyncio.create_task(_finish(reading, events))
            asyncio.get_running_loop().call_later(2 * KEPT_SECONDS, self._forget, key, late)
            raise
        return reading.result()

    async def claim(self, key: str) -> Json | None:
        late = self._awaited.get(key)
        return await asyncio.shield(late) if late else None

    def _forget(self, key: str, late: asyncio.Task[Json | None]) -> None:
        if self._awaited.get(key) is late:
            del self._awaited[key]


async def _next(events: AsyncGenerator[Json]) -> Json | None:
    return await anext(events, None)


async def _finish(reading: asyncio.Task[Json | None], events: AsyncGenerator[Json]) -> Json | None:
    with suppress(TenutoError, TimeoutError):
        event = await asyncio.wait_for(reading, KEPT_SECONDS)
        await events.aclose()
        return event
    return None

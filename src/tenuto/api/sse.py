"""Server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from tenuto.model.codec import Json, encode_line
from tenuto.model.errors import UnavailableError

HEARTBEAT_SECONDS = 15

_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}


@asynccontextmanager
async def event_stream(request: web.Request) -> AsyncIterator[web.StreamResponse]:
    """Aborted unless the block finishes: clients take a clean close for the end of the run."""
    response = web.StreamResponse(headers=_HEADERS)
    await response.prepare(request)
    finished = False
    try:
        with suppress(UnavailableError, ConnectionError):
            yield response
            finished = True
    finally:
        if not finished and request.transport:
            request.transport.abort()


async def send_events(request: web.Request, events: AsyncIterator[Json]) -> web.StreamResponse:
    async with event_stream(request) as response:
        await response.write(b":connected\n\n")
        heartbeat = asyncio.create_task(_beat(response))
        try:
            async for event in events:
                # Live text has no id, so `Last-Event-ID` stays that of the last stored event.
                head = f"id:{event['id']}\n" if "id" in event else ""
                head += f"event:{event['type']}\ndata:"
                await response.write(head.encode() + encode_line(event) + b"\n\n")
        finally:
            heartbeat.cancel()
    return response


async def _beat(response: web.StreamResponse) -> None:
    with suppress(ConnectionError):
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await response.write(b":heartbeat\n\n")

"""A page's own address is also its event stream, which sends the page again when it changes.

Each event is the whole page, so a browser that reconnects has missed nothing.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from tenuto.model.codec import encode_line

_INTERVAL_SECONDS = 0.5
_REST_PER_WORK = 10  # so that watching a costly page takes at most a tenth of the server's time
_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}


async def send_changes(
    request: web.Request, render: Callable[[], Awaitable[str | None]], stopping: asyncio.Event
) -> web.StreamResponse:
    """`render` renders the page. If it returns None the stream ends, and the browser reconnects."""
    response = web.StreamResponse(headers=_HEADERS)
    await response.prepare(request)
    sent = ""
    with suppress(ConnectionError):
        while not stopping.is_set():
            began = time.monotonic()
            if (page := await render()) is None:
                break
            worked = time.monotonic() - began
            await response.write(
                b":\n\n" if page == sent else b"data:" + encode_line(page) + b"\n\n"
            )
            sent = page
            with suppress(TimeoutError):
                async with asyncio.timeout(max(_INTERVAL_SECONDS, worked * _REST_PER_WORK)):
                    await stopping.wait()
    return response

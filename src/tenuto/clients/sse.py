"""Reading server-sent events."""

from collections.abc import AsyncGenerator

import aiohttp

from tenuto.clients.http import TooLargeError


async def event_data(
    response: aiohttp.ClientResponse, event_limit: int, stream_limit: int
) -> AsyncGenerator[bytes]:
    """Each server-sent event's data. aiohttp's own line reader refuses long lines."""
    pending, data, size = bytearray(), bytearray(), 0
    while chunk := await response.content.readany():
        size += len(chunk)
        if size > stream_limit:
            raise TooLargeError(size, stream_limit)
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = (pending + end).removesuffix(b"\r")
            pending.clear()
            if line.startswith(b"data:"):
                data += line[5:] + b"\n"
            elif not line and data:
                yield bytes(data)
                data.clear()
        pending += rest
        if len(pending) + len(data) > event_limit:
            raise TooLargeError(len(pending) + len(data), event_limit)

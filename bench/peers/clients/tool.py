"""The tool of every agent that runs in its client's process."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp


@asynccontextmanager
async def doubler(model_url: str) -> AsyncIterator[Callable[[int], Awaitable[dict[str, Any]]]]:
    async with aiohttp.ClientSession(raise_for_status=True) as http:

        async def double(n: int) -> dict[str, Any]:
            """Double a number."""
            async with http.post(f"{model_url}/double", json={"n": n}) as reply:
                return await reply.json()

        yield double

"""Leaving a wait when an event is set."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


@asynccontextmanager
async def until(event: asyncio.Event) -> AsyncIterator[None]:
    """Cancel the block once `event` is set, and carry on after it."""
    timeout = asyncio.timeout(None)

    async def expire() -> None:
        await event.wait()
        timeout.reschedule(0)

    waiting = asyncio.create_task(expire())
    try:
        async with timeout:
            yield
    except TimeoutError:
        if not timeout.expired():
            raise
    finally:
        waiting.cancel()

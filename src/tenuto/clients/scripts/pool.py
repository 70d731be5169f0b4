"""Who gets a child process, and when.

Every script starts in the quick lane. One that runs long moves to the slow lane, so that stuck
scripts wait only for each other. If that lane is full, it is stopped and begins again when there is
room, which does no harm: a script has no effects.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from tenuto.clients.scripts.child import Child
from tenuto.model.codec import Json, encode, parse
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.model.limits import MAX_SCRIPT_SECONDS
from tenuto.model.scripts import ScriptError

QUICK_LANE = 4
SLOW_LANE = 4
QUICK_SECONDS = 0.25


class Scripts:
    """Each operation raises `ScriptError` if the script fails, `UnavailableError` if we do.

    `owner` names the run that asks. Its scripts enter the quick lane one at a time, so a wide fork
    cannot crowd out other runs.
    """

    def __init__(self, seconds: float = MAX_SCRIPT_SECONDS) -> None:
        self._seconds = seconds
        self._quick = asyncio.Semaphore(QUICK_LANE)
        self._slow = asyncio.Semaphore(SLOW_LANE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._idle: list[Child] = []

    async def javascript(self, source: str, bindings: Json, owner: str = "") -> Any:
        """The value of the last statement. The script sees `bindings` as `$`."""
        return await self._run("javascript", source, bindings, owner)

    async def check_javascript(self, source: str) -> None:
        await self._run("check_javascript", source, None, "")

    async def jq(self, query: str, value: Any, owner: str = "") -> list[Any]:
        """Every value that the query gives."""
        return list(await self._run("jq", query, value, owner))

    async def search(self, patterns: Sequence[str], text: str, owner: str = "") -> list[bool]:
        """For each of Python's regular expressions, whether it matches somewhere in the text."""
        return list(await self._run("search", patterns, text, owner))

    async def close(self) -> None:
        """Call this last. A script that is cancelled stops its own child."""
        while self._idle:
            await self._idle.pop().stop()

    async def _run(self, operation: str, source: Any, data: Any, owner: str) -> Any:
        request = b"%b\t%b\t%b\n" % (operation.encode(), encode(source), encode(data))
        try:
            reply = await self._reply(request, owner)
        except UnavailableError:  # something else ended the child, perhaps while it was idle
            await self.close()
            reply = await self._reply(request, owner)
        try:
            value = parse(reply[1:])
        except InvalidError as error:
            raise ScriptError(f"the result cannot be stored: {error}") from error
        if reply.startswith(b"-"):
            raise ScriptError(value)
        return value

    async def _reply(self, request: bytes, owner: str) -> bytes:
        async with AsyncExitStack() as quick_lane:
            if owner:
                await quick_lane.enter_async_context(self._turns.setdefault(owner, asyncio.Lock()))
            await quick_lane.enter_async_context(self._quick)
            async with self._asking(request) as reply:
                await asyncio.wait([reply], timeout=QUICK_SECONDS)
                if reply.done():
                    return reply.result()
                if not self._slow.locked():
                    async with self._slow:
                        await quick_lane.aclose()
                        return await reply
        async with self._slow, self._asking(request) as reply:
            return await reply

    @asynccontextmanager
    async def _asking(self, request: bytes) -> AsyncIterator[asyncio.Task[bytes]]:
        """A pending reply. The child process is reused only if it has replied."""
        child = self._idle.pop() if self._idle else await Child.start(self._seconds)
        reply = asyncio.create_task(child.ask(request))
        try:
            yield reply
        finally:
            reply.cancel()
            answered = reply.done() and not reply.cancelled() and not reply.exception()
            if answered and len(self._idle) < QUICK_LANE:
                self._idle.append(child)
            else:
                child.kill()
                await asyncio.gather(reply, return_exceptions=True)
                await child.stop()

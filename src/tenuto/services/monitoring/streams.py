"""The open event streams of the API, A2A and the console. None outlasts its key or login."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenuto.model.errors import OverloadedError
from tenuto.model.limits import LIMITS
from tenuto.model.roles import Key
from tenuto.services.access.keys import Keys

_CHECK_SECONDS = 0.5

CutOff = Callable[[], None]


class Streams:
    def __init__(self, keys: Keys) -> None:
        self.open = 0
        self._keys = keys
        self._by_key: dict[Key | None, set[CutOff]] = {}
        self._watchers: dict[Key | None, asyncio.Task[None]] = {}

    @contextmanager
    def one_more(self, key: Key | None, cut_off: CutOff) -> Iterator[None]:
        if self.open >= LIMITS.streams:
            raise OverloadedError(
                f"The server has its limit of {LIMITS.streams} streams open (--max-streams)"
            )
        if key not in self._by_key:  # one watcher for a key, however many streams it has
            self._by_key[key] = set()
            self._watchers[key] = asyncio.create_task(self._watch(key))
        self._by_key[key].add(cut_off)
        self.open += 1
        try:
            yield
        finally:
            self.open -= 1
            self._by_key[key].remove(cut_off)
            if not self._by_key[key]:
                del self._by_key[key]
                self._watchers.pop(key).cancel()

    async def _watch(self, key: Key | None) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if not await self._keys.still_admit(key):
                for cut_off in self._by_key[key]:
                    cut_off()

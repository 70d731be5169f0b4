"""Removing what is older than the operator wants to keep. Every node may do so at once."""

import asyncio
import logging
from contextlib import suppress

from tenuto.engine.engine import Engine
from tenuto.model.errors import InvalidError, UnavailableError, located
from tenuto.rules.workflows.waiting import duration_seconds
from tenuto.store import expiry

log = logging.getLogger(__name__)

_SWEEPS_PER_AGE = 10
_LONGEST_REST_MS = 60_000
_GRACE_MS = 60_000  # for rows that are written just before the work that needs them


class Retention:
    """The ages are durations such as `30d`. An empty one for conversations follows the runs'."""

    def __init__(self, engine: Engine, runs: str, conversations: str) -> None:
        self._engine, self._store = engine, engine.store
        self._runs_ms = _age_ms("--retain", runs)
        self._conversations_ms = _age_ms("--retain-conversations", conversations) or self._runs_ms

    async def run(self) -> None:
        shortest = min(filter(None, (self._runs_ms, self._conversations_ms)))
        while True:
            await asyncio.sleep(min(shortest / _SWEEPS_PER_AGE, _LONGEST_REST_MS) / 1000)
            try:
                with suppress(UnavailableError):
                    await self.sweep(self._store.now())
            except Exception:  # or one bad sweep would let the disk fill
                log.exception("Removing old records failed, and will be tried again")

    async def sweep(self, now: int) -> None:
        if self._runs_ms:
            while await self._remove_trees(now - self._runs_ms):
                pass
            await self._remove_leftovers(now)
        await expiry.delete_conversations(self._store, now - self._conversations_ms)
        await expiry.delete_files(self._store, now - max(self._conversations_ms, _GRACE_MS))

    async def _remove_leftovers(self, now: int) -> None:
        before = now - max(self._runs_ms, _GRACE_MS)
        await expiry.delete_firings(self._store, before)
        await expiry.delete_definitions(self._store, before)
        await expiry.mark_unused_definitions(self._store, now)
        if self._store.peers:
            await self._engine.forget_removed()  # so no cached copy needs the rows below
            await expiry.delete_removals(self._store, before)

    async def _remove_trees(self, before: int) -> int:
        """One level, from the top, so that a run that is kept has its children and agents."""
        removed = 0
        async for tops in expiry.finished_trees(self._store, before):
            owners = await expiry.stored(self._store, {top.owner_id for top in tops})
            if unwanted := [top.id for top in tops if top.owner_id not in owners]:
                removed += len(await self._engine.remove(unwanted))
            await asyncio.sleep(0)  # reads of SQLite never give way to other work
        return removed


def _age_ms(flag: str, text: str) -> int:
    if not text:
        return 0
    with located(flag):
        if not (seconds := duration_seconds(text)):
            raise InvalidError("the age must be at least 1s. Leave it out to keep everything")
    return seconds * 1000

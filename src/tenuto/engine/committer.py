"""Group commit. A change goes to disk at once, and those that come meanwhile go together next."""

import asyncio

from tenuto.engine.background import Background
from tenuto.model.errors import UnavailableError
from tenuto.store.protocol import Change, Store

_Waiting = tuple[Change, asyncio.Future[bool]]

_LARGEST = 512  # a batch holds its rows against other nodes until it is done


class Committer:
    def __init__(self, store: Store, background: Background) -> None:
        self._store = store
        self._background = background
        self._gathering: list[_Waiting] = []
        self._busy = False

    def commit(self, change: Change) -> asyncio.Future[bool]:
        """Resolves once the change is on disk, or to False if its execution had moved on."""
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._gathering.append((change, outcome))
        if not self._busy:
            self._busy = True
            self._background.spawn(self._drain())
        return outcome

    async def _drain(self) -> None:
        while self._gathering:
            batch, self._gathering = self._gathering[:_LARGEST], self._gathering[_LARGEST:]
            await self._write(batch)
        self._busy = False

    async def _write(self, batch: list[_Waiting]) -> None:
        try:
            conflicts = await self._store.commit([change for change, _ in batch])
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, UnavailableError):
                for waiting in batch:  # it was rolled back, so each change is tried alone
                    await self._write([waiting])
                return
            for _, outcome in batch:
                if not outcome.done():
                    outcome.set_exception(error)
        else:
            for change, outcome in batch:
                if not outcome.done():
                    outcome.set_result(change.execution.id not in conflicts)

"""Whole ids from the few characters that a person types."""

from tenuto.model.codec import Json
from tenuto.store.prefixes import ids_with
from tenuto.store.protocol import Store

_MOST = 10


class Ids:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def starting_with(self, prefix: str) -> Json:
        return {
            "runs": await ids_with(self._store, "executions", prefix, _MOST),
            "pauses": await ids_with(self._store, "pauses", prefix, _MOST),
        }

"""Whether this node should be sent requests."""

import asyncio

from tenuto.engine.engine import Engine
from tenuto.model.errors import UnavailableError
from tenuto.store import counts

PATIENCE_SECONDS = 2


class Health:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def check_ready(self) -> None:
        """Anyone may ask, so the database's own error goes only to the log."""
        if self._engine.node.draining or self._engine.notifications.closing:
            raise UnavailableError("The server is stopping")
        try:
            await asyncio.wait_for(counts.ping(self._engine.store), PATIENCE_SECONDS)
        except (UnavailableError, TimeoutError) as error:
            raise UnavailableError("The database does not answer") from error
        if self._engine.outage.is_fresh:
            raise UnavailableError("The database has just failed")

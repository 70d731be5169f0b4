"""Which model providers this node can call."""

from collections.abc import Callable

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json
from tenuto.rules.tasks.run import Secrets

ProviderStatuses = Callable[[Secrets], list[Json]]


class Providers:
    def __init__(self, engine: Engine, statuses: ProviderStatuses) -> None:
        self._engine = engine
        self._statuses = statuses

    async def status(self) -> Json:
        await self._engine.catalog.catch_up()
        return {"managedByHost": False, "providers": self._statuses(self._engine.node.secret)}

"""A server elsewhere, for whose tasks the user's process is a worker."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager

from tenuto.clients.conductor import ConductorClient
from tenuto.clients.http import open_operator_session, open_session
from tenuto.clients.mcp import Mcp
from tenuto.clients.rest import Rest, login_from
from tenuto.handlers.functions import Function, tool_specs
from tenuto.handlers.mcp_tasks import with_sessions
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.python.connection import Connection
from tenuto.remote.poller import Poller

_CALLS_AT_ONCE = 100  # of each function
# The retries are those of any tool. A live call renews its lease, so only a dead one times out.
_DEFINITION: Json = {
    "retryCount": 2,
    "retryLogic": "LINEAR_BACKOFF",
    "retryDelaySeconds": 2,
    "responseTimeoutSeconds": 20,
}


class Remote(Connection):
    patience = 60

    def __init__(self, rest: Rest, mcp: Mcp) -> None:
        super().__init__(rest)
        self._mcp = mcp
        self._server = ConductorClient(rest, f"{socket.gethostname()}-{os.getpid()}")
        self._stopping = asyncio.Event()
        self._pollers: list[asyncio.Task[None]] = []

    async def serve(self, functions: Mapping[str, Function]) -> None:
        await self.call("PUT", "metadata", "tools", body=tool_specs(functions.values()))
        for name, function in with_sessions(functions, self._mcp).items():
            poller = Poller(self._server, name, function, _CALLS_AT_ONCE, os.environ)
            self._pollers.append(asyncio.create_task(poller.run(self._stopping)))

    async def define(self, task_names: Iterable[str]) -> None:
        """A definition that is there may be an operator's, so it stays."""
        for name in task_names:
            try:
                await self.read("metadata", "taskdefs", name)
            except NotFoundError:
                await self.call("POST", "metadata", "taskdefs", body=[_DEFINITION | {"name": name}])

    async def check_served(self, run_id: str) -> None:
        """A worker may come to a server at any time."""

    async def close(self, drain: float) -> None:
        """Calls that outlast the drain are handed back to the server."""
        self._stopping.set()
        try:
            if self._pollers:
                await asyncio.wait(self._pollers, timeout=drain)
        finally:
            self.closed = True
            for poller in self._pollers:
                poller.cancel()
            await asyncio.gather(*self._pollers, return_exceptions=True)


@asynccontextmanager
async def remote(url: str, drain: float) -> AsyncIterator[Remote]:
    api = url.rstrip("/").removesuffix("/api") + "/api"
    login = login_from(os.environ)
    async with (
        open_operator_session() as session,
        open_session() as outside,
        aclosing(Mcp(outside)) as mcp,
    ):
        connection = Remote(Rest(session, api, login), mcp)
        await connection.call("GET", "version", patience=0)  # a wrong address or key shows at once
        try:
            yield connection
        finally:
            await connection.close(drain)

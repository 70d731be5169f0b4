"""A node's API for its own process. It has no address, so it needs no key."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler

from tenuto.api.server import web_application
from tenuto.app.node import App
from tenuto.routing import ACTOR


class _SocketPairs(aiohttp.BaseConnector):
    def __init__(self, server: web.Server) -> None:
        super().__init__(limit=0)
        self._server = server

    async def _create_connection(self, *_: object, **__: object) -> ResponseHandler:
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        await loop.connect_accepted_socket(self._server, theirs)
        return (await loop.create_connection(lambda: ResponseHandler(loop), sock=ours))[1]


@asynccontextmanager
async def private_session(app: App) -> AsyncIterator[aiohttp.ClientSession]:
    """Every request of this session reaches the node, whatever host it names."""
    routes = web_application(app.services, with_agents=True, body_bytes=sys.maxsize)
    routes[ACTOR] = "embedded"
    runner = web.AppRunner(
        routes,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=1,
        max_line_size=sys.maxsize,
    )
    await runner.setup()
    assert runner.server
    try:
        async with aiohttp.ClientSession(connector=_SocketPairs(runner.server)) as session:
            yield session
    finally:
        await runner.cleanup()

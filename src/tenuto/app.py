"""The only place that wires the packages together."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from tenuto.api.server import web_application
from tenuto.clients.http import open_session
from tenuto.clients.models import Models
from tenuto.engine.engine import Engine
from tenuto.handlers.agent import AgentTask
from tenuto.handlers.http_call import HttpCall
from tenuto.handlers.model_call import ModelCall
from tenuto.model.errors import InvalidError
from tenuto.model.handlers import Handler
from tenuto.model.tasks import AGENT, HTTP, LLM_CHAT_COMPLETE
from tenuto.services.services import Services
from tenuto.store.protocol import Store
from tenuto.store.sqlite import SqliteStore


@dataclass(frozen=True, kw_only=True)
class Settings:
    agents: bool = True
    functions: Mapping[str, Handler] = field(default_factory=dict)
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)


@dataclass(frozen=True)
class App:
    engine: Engine
    services: Services
    settings: Settings


async def open_store(db: str | Path) -> Store:
    if "://" in str(db):
        raise InvalidError("The database must be the path of a SQLite file, not a URL")
    return SqliteStore(Path(db))


@asynccontextmanager
async def running(store: Store, settings: Settings) -> AsyncIterator[App]:
    """Carry on with every run in the store, and close the store at the end."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        session = await stack.enter_async_context(open_session())
        engine = Engine(store, settings.environ)
        services = Services(engine)
        built_in: dict[str, Handler] = {
            AGENT: AgentTask(services.agents("workflow") if settings.agents else None),
            HTTP: HttpCall(session),
            LLM_CHAT_COMPLETE: ModelCall(Models(session, settings.environ)),
        }
        if taken := built_in.keys() & settings.functions.keys():
            raise InvalidError(f"A function cannot be named {min(taken)}: that is a built-in task")
        stack.push_async_callback(engine.close)
        await engine.start({**built_in, **settings.functions})
        yield App(engine, services, settings)


@asynccontextmanager
async def listening(app: App, host: str, port: int) -> AsyncIterator[int]:
    """Serve the API. Yields the port, which is a free one if `port` is 0."""
    routes = web_application(app.services, with_agents=app.settings.agents)
    runner = web.AppRunner(routes, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=2048).start()
        except OSError as error:
            raise InvalidError(f"Cannot listen on {host}:{port}: {error.strerror}") from error
        yield runner.addresses[0][1]
    finally:
        app.engine.hints.close()  # or long polls and streams would hold up the stop
        await runner.cleanup()

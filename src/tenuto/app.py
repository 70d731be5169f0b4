"""The only place that wires the packages together."""

import os
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from tenuto.api.a2a.routes import a2a_routes
from tenuto.api.server import web_application
from tenuto.api.tracing import continue_trace
from tenuto.clients.a2a.transport import http_url
from tenuto.clients.http import open_operator_session, open_session
from tenuto.clients.mcp import Mcp
from tenuto.clients.media import download
from tenuto.clients.models import Models
from tenuto.clients.models.status import provider_statuses
from tenuto.clients.scripts import Scripts
from tenuto.clients.webhook import configured_webhook
from tenuto.console.site import add_console
from tenuto.engine.background import Background
from tenuto.engine.engine import Engine
from tenuto.gate import check_exposure, gate
from tenuto.handlers import functions
from tenuto.handlers.agent import AgentTask, CancelAgent, GetAgentCard
from tenuto.handlers.condition import Condition
from tenuto.handlers.http_call import HttpCall
from tenuto.handlers.list_api_tools import ListApiTools
from tenuto.handlers.mcp_tasks import McpTask
from tenuto.handlers.model_call import ModelCall
from tenuto.handlers.regex_search import RegexSearch
from tenuto.handlers.scripts import Inline, JqTransform
from tenuto.model.addresses import host_of
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.guardrails import REGEX_SEARCH
from tenuto.model.handlers import Handler
from tenuto.model.recordings import Recording
from tenuto.model.records import Execution, TaskRecord
from tenuto.model.tasks import (
    AGENT,
    CALL_MCP_TOOL,
    CANCEL_AGENT,
    CONDITION,
    GET_AGENT_CARD,
    HTTP,
    INLINE,
    JSON_JQ_TRANSFORM,
    LIST_API_TOOLS,
    LIST_MCP_TOOLS,
    LLM_CHAT_COMPLETE,
    LLM_TEXT_COMPLETE,
    START_WORKFLOW,
    SUB_WORKFLOW,
)
from tenuto.rules.tasks.run import Run
from tenuto.services.a2a.directory import Directory
from tenuto.services.announcer import Announcer
from tenuto.services.children import StartWorkflow, SubWorkflow
from tenuto.services.keys import Keys
from tenuto.services.metering import Metered
from tenuto.services.replay import Replayed, play_again
from tenuto.services.retention import Retention
from tenuto.services.scheduler import Scheduler
from tenuto.services.services import Services
from tenuto.services.tracing import Tracer
from tenuto.store.backup import back_up
from tenuto.store.protocol import Store
from tenuto.store.sqlite import SqliteStore

Workers = Iterable[str | ModuleType | Callable[..., Any]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    agents: bool = True
    a2a: bool = False  # serve agents, and workflows that opt in, to A2A callers
    no_auth: bool = False  # with no keys, serve on any address and under any name
    log_runs: bool = False  # a line for each run that ends
    public_egress_only: bool = False
    otlp_endpoint: str = ""  # the collector that traces go to; without one they are off
    retain: str = ""  # how long finished runs are kept, such as "30d"; empty is for ever
    retain_conversations: str = ""
    remote_tasks: Collection[str] = ()  # types that are left to workers
    functions: Mapping[str, Handler] = field(default_factory=dict)
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)


@dataclass(frozen=True)
class Step:
    """A task as one commit left it."""

    execution: Execution
    task: TaskRecord
    input: Json


@dataclass(frozen=True)
class App:
    engine: Engine
    services: Services
    settings: Settings

    def watched_by(self, watcher: Callable[[Step], None]) -> AbstractContextManager[None]:
        def observe(run: Run, tasks: Iterable[TaskRecord]) -> None:
            for task in tasks:  # copied, because the rules change them in place
                watcher(Step(run.execution, replace(task), run.task_input(task)))

        return self.engine.observed_by(observe)


def load_workers(workers: Workers) -> Mapping[str, Handler]:
    return functions.load([workers] if isinstance(workers, str) else workers)


async def open_store(db: str | Path, *, guest: bool = False) -> Store:
    scheme, is_url, _ = str(db).partition("://")
    if not is_url:
        return SqliteStore(Path(db), guest)
    if scheme not in ("postgresql", "postgres"):
        raise InvalidError(
            f"The database must be a SQLite file's path or a postgresql:// URL, not {scheme}://"
        )
    from tenuto.store.postgres import PostgresStore  # its driver is slow to import

    return await PostgresStore.open(str(db))


@asynccontextmanager
async def keys_in(db: str | Path) -> AsyncIterator[Keys]:
    """Whether or not a server is using the database."""
    store = await open_store(db, guest=True)
    try:
        yield Keys(store)
    finally:
        await store.close()


async def copy_database(
    source: str,
    target: str,
    progress: Callable[[int], AbstractContextManager[Callable[[int], None]]],
) -> int:
    """Copy a stopped SQLite file into an empty PostgreSQL database, and count the rows."""
    if "://" in source:
        raise InvalidError("--from must be the path of a SQLite file: a copy goes to PostgreSQL")
    if not target.startswith(("postgresql://", "postgres://")):
        raise InvalidError("--to must be a postgresql:// URL")
    from tenuto.store.copy import copy  # its driver is slow to import

    return await copy(Path(source), target, progress)


def back_up_database(db: str, target: str) -> None:
    if "://" in db:
        raise InvalidError("--db must be the path of a SQLite file. For PostgreSQL, use pg_dump")
    back_up(Path(db).expanduser(), Path(target).expanduser())


async def replay(recording: Recording, agents: Iterable[Json]) -> Replayed:
    scripts = Scripts()
    try:
        return await play_again(recording, agents, Condition(scripts))
    finally:
        await scripts.close()


@asynccontextmanager
async def running(store: Store, settings: Settings) -> AsyncIterator[App]:
    """Carry on with every run in the store, and close the store at the end."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        session = await stack.enter_async_context(open_session(settings.public_egress_only))
        operator_session = await stack.enter_async_context(open_operator_session())
        webhook = configured_webhook(operator_session, settings.environ)
        scripts = Scripts()
        stack.push_async_callback(scripts.close)
        engine = Engine(store, settings.environ)
        engine.node.download = partial(download, session)
        services = Services(engine, scripts, partial(provider_statuses, settings.environ))
        retention = Retention(engine, settings.retain, settings.retain_conversations)
        agents = services.agents("workflow") if settings.agents else None
        if callback_url := settings.environ.get("TENUTO_A2A_CALLBACK_URL", ""):
            with located("TENUTO_A2A_CALLBACK_URL"):
                http_url(callback_url)
        model_call = ModelCall(
            Models(operator_session, settings.environ, session), services.media.read
        )
        mcp = Mcp(session)
        stack.push_async_callback(mcp.close)
        built_in: dict[str, Handler] = {
            AGENT: AgentTask(agents, session, store.now, callback_url),
            GET_AGENT_CARD: GetAgentCard(session),
            CANCEL_AGENT: CancelAgent(agents, session),
            HTTP: HttpCall(session),
            INLINE: Inline(scripts),
            JSON_JQ_TRANSFORM: JqTransform(scripts),
            LLM_CHAT_COMPLETE: Metered(engine, model_call),
            LLM_TEXT_COMPLETE: Metered(engine, model_call),
            LIST_API_TOOLS: ListApiTools(HttpCall(session)),
            LIST_MCP_TOOLS: McpTask(mcp),
            CALL_MCP_TOOL: McpTask(mcp),
        }
        if taken := {*built_in, SUB_WORKFLOW, START_WORKFLOW} & settings.functions.keys():
            raise InvalidError(f"A function cannot be named {min(taken)}: that is a built-in task")
        handlers = _except_remote({**built_in, **settings.functions}, settings.remote_tasks)
        handlers[CONDITION] = Condition(scripts)  # never left to workers
        handlers[REGEX_SEARCH] = RegexSearch(scripts)
        handlers |= {SUB_WORKFLOW: SubWorkflow(engine), START_WORKFLOW: StartWorkflow(engine)}
        services.tally.logs_runs = settings.log_runs
        stack.enter_context(engine.observed_by(services.tally.observe))
        if settings.otlp_endpoint:
            await stack.enter_async_context(_tracing(engine, settings.otlp_endpoint))
        stack.push_async_callback(engine.close)
        await services.tool_specs.announce(functions.tool_specs(settings.functions.values()))
        await engine.start(handlers)
        chores = Background()
        stack.push_async_callback(chores.close)
        chores.spawn(services.queues.keep_saving_polls())
        chores.spawn(Scheduler(engine, services.workflows, agents).run())
        if settings.retain or settings.retain_conversations:
            chores.spawn(retention.run())
        if webhook:
            chores.spawn(Announcer(engine, webhook.post).run())
        yield App(engine, services, settings)


@asynccontextmanager
async def _tracing(engine: Engine, endpoint: str) -> AsyncIterator[None]:
    from tenuto.clients.otlp import Collector

    async with aclosing(Collector(endpoint)) as collector:
        engine.traces_new_runs = True
        with engine.observed_by(Tracer(collector.export).observe):
            yield


def _except_remote(handlers: Mapping[str, Handler], remote: Collection[str]) -> dict[str, Handler]:
    if unknown := set(remote) - handlers.keys():
        raise InvalidError(
            f"Cannot leave '{min(unknown)}' to workers: the server runs only {', '.join(handlers)}"
        )
    return {name: handler for name, handler in handlers.items() if name not in remote}


def _own_host_names(settings: Settings) -> set[str]:
    variables = ("TENUTO_A2A_PUBLIC_URL", "TENUTO_A2A_CALLBACK_URL")
    return {host_of(url) for name in variables if (url := settings.environ.get(name))}


@asynccontextmanager
async def listening(app: App, host: str, port: int) -> AsyncIterator[int]:
    """Serve the API and the console. Yields the port, which is a free one if `port` is 0."""
    await check_exposure(app.services.keys, host, no_auth=app.settings.no_auth)
    host_names = None if app.settings.no_auth else _own_host_names(app.settings)
    routes = web_application(app.services, with_agents=app.settings.agents)
    routes.middlewares.append(gate(app.services.keys, host_names))
    if app.settings.otlp_endpoint:
        routes.middlewares.append(continue_trace)
    if app.settings.a2a:
        if public_url := app.settings.environ.get("TENUTO_A2A_PUBLIC_URL", ""):
            with located("TENUTO_A2A_PUBLIC_URL"):
                http_url(public_url)
        directory = Directory(app.engine, with_agents=app.settings.agents)
        routes.add_routes(a2a_routes(directory, public_url))
    add_console(routes, app.services, with_agents=app.settings.agents)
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

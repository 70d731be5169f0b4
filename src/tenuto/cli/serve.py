"""`tenuto serve`: the server's process, from start to signal."""

import asyncio
import logging
from contextlib import AsyncExitStack
from dataclasses import replace

import uvloop

from tenuto import app
from tenuto.cli.process import allow_many_connections, on_stop_signals, start_logging
from tenuto.loader import (
    Declared,
    DeclaredWorkflow,
    Workers,
    load_agents,
    load_workers,
    load_workflows,
    task_defs_of,
)
from tenuto.model.addresses import without_password
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.errors import InvalidError
from tenuto.model.interruption import until

log = logging.getLogger(__name__)


def serve(
    host: str, port: int, db: str, workers: Workers, settings: app.Settings, json_logs: bool
) -> None:
    start_logging(json_logs)  # first, since a module may log as it is imported
    allow_many_connections()
    functions, agents = load_workers(workers), load_agents(workers)
    if agents and not settings.agents:
        raise InvalidError(f"With --no-agents, the agent '{agents[0].name}' cannot be served")
    environ = dict(settings.environ)  # each model call reads it, and `os.environ` is slow to miss
    settings = replace(settings, functions={**settings.functions, **functions}, environ=environ)
    uvloop.run(_until_signalled(host, port, db, settings, agents, load_workflows(workers)))


async def _until_signalled(
    host: str,
    port: int,
    db: str,
    settings: app.Settings,
    agents: list[Declared],
    workflows: list[DeclaredWorkflow],
) -> None:
    first, second = asyncio.Event(), asyncio.Event()
    on_stop_signals(lambda: second.set() if first.is_set() else first.set())
    async with AsyncExitStack() as stack:
        running = await stack.enter_async_context(app.running(await app.open_store(db), settings))
        await running.services.metadata.register_task_defs(task_defs_of(agents))
        for agent in agents:  # before the port opens, so that no start finds an older version
            request = AgentStartRequest(agent_config=agent.config())
            await running.services.agents("serve").deploy(request)
        for workflow in workflows:
            await running.services.metadata.register_workflow(workflow.definition(), overwrite=True)
        port = await stack.enter_async_context(app.listening(running, host, port))
        url_host = f"[{host}]" if ":" in host else host
        log.info("Listening on http://%s:%d, with %s", url_host, port, without_password(db))
        await first.wait()
        async with until(second):
            await running.drain()

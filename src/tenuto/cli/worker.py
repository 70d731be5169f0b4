"""`tenuto worker`: the worker's process, from start to signal."""

import asyncio
import logging
from contextlib import suppress

import uvloop

from tenuto.cli.process import allow_many_connections, on_stop_signals, start_logging
from tenuto.cli.worker_agents import deploy
from tenuto.loader import Declared, DeclaredWorkflow
from tenuto.model.interruption import until
from tenuto.remote.worker import WorkerSettings, work

log = logging.getLogger(__name__)


def worker(
    settings: WorkerSettings,
    agents: list[Declared],
    workflows: list[DeclaredWorkflow],
    drain_seconds: int,
    json_logs: bool,
) -> None:
    start_logging(json_logs)
    allow_many_connections()
    uvloop.run(_until_signalled(settings, agents, workflows, drain_seconds))


async def _deploy_and_work(
    settings: WorkerSettings,
    agents: list[Declared],
    workflows: list[DeclaredWorkflow],
    stopping: asyncio.Event,
) -> None:
    if agents or workflows:
        async with until(stopping):
            await deploy(settings, agents, workflows)
    await work(settings, stopping)


async def _until_signalled(
    settings: WorkerSettings,
    agents: list[Declared],
    workflows: list[DeclaredWorkflow],
    drain_seconds: int,
) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    working = asyncio.create_task(_deploy_and_work(settings, agents, workflows, stopping))

    def on_signal() -> None:
        if stopping.is_set():
            working.cancel()
            return
        log.info("Finishing the tasks in hand. Signal again to hand them back")
        stopping.set()
        loop.call_later(drain_seconds, working.cancel)

    on_stop_signals(on_signal)
    with suppress(asyncio.CancelledError):
        await working

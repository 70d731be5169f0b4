"""`tenuto worker`: the worker's process, from start to signal."""

import asyncio
import logging
import signal
from contextlib import suppress

import uvloop

from tenuto.cli.logs import start_logging
from tenuto.cli.open_files import allow_many_connections
from tenuto.remote.worker import WorkerSettings, work

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows before it kills


def worker(settings: WorkerSettings, json_logs: bool) -> None:
    start_logging(json_logs)
    allow_many_connections()
    uvloop.run(_until_signalled(settings))


async def _until_signalled(settings: WorkerSettings) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    working = asyncio.create_task(work(settings, stopping))

    def on_signal() -> None:
        if stopping.is_set():
            working.cancel()
            return
        log.info("Finishing the tasks in hand. Signal again to hand them back")
        stopping.set()
        loop.call_later(DRAIN_SECONDS, working.cancel)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, on_signal)
    with suppress(asyncio.CancelledError):
        await working

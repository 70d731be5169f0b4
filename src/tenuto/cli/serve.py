"""`tenuto serve`: the server's process, from start to signal."""

import asyncio
import logging
from dataclasses import replace

import uvloop

from tenuto import app
from tenuto.cli.process import allow_many_connections, on_stop_signals, start_logging
from tenuto.loader import Workers, load_workers
from tenuto.model.addresses import without_password
from tenuto.model.interruption import until

log = logging.getLogger(__name__)


def serve(
    host: str, port: int, db: str, workers: Workers, settings: app.Settings, json_logs: bool
) -> None:
    start_logging(json_logs)  # first, since a module may log as it is imported
    allow_many_connections()
    functions = load_workers(workers)
    environ = dict(settings.environ)  # each model call reads it, and `os.environ` is slow to miss
    settings = replace(settings, functions=functions, environ=environ)
    uvloop.run(_until_signalled(host, port, db, settings))


async def _until_signalled(host: str, port: int, db: str, settings: app.Settings) -> None:
    first, second = asyncio.Event(), asyncio.Event()
    on_stop_signals(lambda: second.set() if first.is_set() else first.set())
    async with (
        app.running(await app.open_store(db), settings) as running,
        app.listening(running, host, port) as port,
    ):
        url_host = f"[{host}]" if ":" in host else host
        log.info("Listening on http://%s:%d, with %s", url_host, port, without_password(db))
        await first.wait()
        async with until(second):
            await running.drain()

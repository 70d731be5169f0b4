"""`tenuto serve`: the server's process, from start to signal."""

import asyncio
import gc
import logging
import resource
import signal
from contextlib import suppress

import uvloop

from tenuto import app
from tenuto.cli.logs import start_logging
from tenuto.model.addresses import without_password

log = logging.getLogger(__name__)

_MOST_OPEN_FILES = 1 << 20
_ALLOCATIONS_PER_COLLECTION = 50_000


def serve(
    host: str,
    port: int,
    db: str,
    agents: bool,
    workers: list[str],
    remote_tasks: list[str],
    public_egress_only: bool,
    a2a: bool,
    no_auth: bool,
    retain: str,
    retain_conversations: str,
    otlp_endpoint: str = "",
    json_logs: bool = False,
) -> None:
    start_logging(json_logs)
    allow_many_connections()
    functions = app.load_workers(workers)
    settings = app.Settings(
        agents=agents,
        a2a=a2a,
        log_runs=json_logs,
        otlp_endpoint=otlp_endpoint,
        no_auth=no_auth,
        retain=retain,
        retain_conversations=retain_conversations,
        functions=functions,
        remote_tasks=remote_tasks,
        public_egress_only=public_egress_only,
    )
    uvloop.run(_until_signalled(host, port, db, settings))


async def _until_signalled(host: str, port: int, db: str, settings: app.Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with (
        app.running(await app.open_store(db), settings) as running,
        app.listening(running, host, port) as port,
    ):
        _collect_garbage_rarely()
        announce(host, port, db)
        await stop.wait()


def announce(host: str, port: int, db: str) -> None:
    log.info(
        "Listening on http://%s:%d, with %s",
        f"[{host}]" if ":" in host else host,
        port,
        without_password(db),
    )


def allow_many_connections() -> None:
    """Each model call, long poll and stream holds a socket, and the usual limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):  # a system may allow less than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _collect_garbage_rarely() -> None:
    """What start-up made lives for ever, and a step leaves few cycles behind."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)

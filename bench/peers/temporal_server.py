"""Temporal's development server, on SQLite."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bench.peers.protocol import Server, Stage
from bench.rig import until_listening
from tests.support.environments import conda_package
from tests.support.servers import clean_environment, free_port

_FLAGS = [
    "--headless",
    "--log-level=error",
    "--disable-config-file",
    "--dynamic-config-value=frontend.enableServerVersionCheck=false",
    # By default the server looks for new tasks only 20 times a second, which slows every step.
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=1000",
    "--sqlite-pragma=journal_mode=wal",
    "--sqlite-pragma=synchronous=full",
]


def program() -> Path:
    return conda_package("temporalio-cli", "1.7.0") / "temporal"


@asynccontextmanager
async def serve(stage: Stage) -> AsyncIterator[Server]:
    port = free_port()
    process = await asyncio.create_subprocess_exec(
        *(program(), "server", "start-dev", "--ip=127.0.0.1", f"--port={port}", *_FLAGS),
        f"--db-filename={stage.folder}/temporal.db",
        env=clean_environment(HOME=stage.folder, TEMPORAL_VERSION_CHECK_DISABLED="1"),
        stdout=asyncio.subprocess.DEVNULL,
    )
    try:
        await until_listening("Temporal", process, port)
        yield Server(f"127.0.0.1:{port}", process.pid)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

"""The servers of Tenuto and of DBOS."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp

from bench.peers.protocol import Server, Stage
from bench.rig import serving
from tests.support.postgres import Cluster


@asynccontextmanager
async def tenuto(stage: Stage, db: str | None = None) -> AsyncIterator[Server]:
    """The option `source` is a folder to import `tenuto` from, in place of this checkout's."""
    command = ["tenuto", "serve", "--db", db or f"{stage.folder}/tenuto.db", "--port"]
    environ = {"OPENAI_BASE_URL": f"{stage.model_url}/v1", "OPENAI_API_KEY": "bench"}
    if source := stage.options.get("source"):
        environ["PYTHONPATH"] = source
    async with aiohttp.ClientSession() as http, serving(http, command, environ) as process:
        yield Server(process.url, process.pid)


@asynccontextmanager
async def tenuto_on_postgres(stage: Stage) -> AsyncIterator[Server]:
    async with postgres(stage) as database, tenuto(stage, database.url) as server:
        yield replace(server, stored_bytes=database.stored_bytes, database_pid=database.pid)


@asynccontextmanager
async def postgres(_: Stage) -> AsyncIterator[Server]:
    with Cluster() as cluster:
        url, size = cluster.url(), "SELECT pg_database_size(current_database())"
        yield Server(url, cluster.pid, lambda: int(cluster.sql(url, size)))

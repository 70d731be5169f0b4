"""The servers of Tenuto and of DBOS."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from bench.peers.protocol import Server, Stage
from bench.rig import serving
from tests.support.postgres import Cluster


@asynccontextmanager
async def tenuto(stage: Stage) -> AsyncIterator[Server]:
    command = ["tenuto", "serve", "--db", f"{stage.folder}/tenuto.db", "--port"]
    provider = {"OPENAI_BASE_URL": f"{stage.model_url}/v1", "OPENAI_API_KEY": "bench"}
    async with aiohttp.ClientSession() as http, serving(http, command, provider) as process:
        yield Server(process.url, process.pid)


@asynccontextmanager
async def postgres(_: Stage) -> AsyncIterator[Server]:
    with Cluster() as cluster:
        url, size = cluster.url(), "SELECT pg_database_size(current_database())"
        yield Server(url, cluster.pid, lambda: int(cluster.sql(url, size)))

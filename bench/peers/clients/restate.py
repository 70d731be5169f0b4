"""A plain function as a Restate workflow. This process both serves it and starts its runs."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import restate
from hypercorn import Config
from hypercorn.asyncio import serve

from bench.peers.clients.loop import workflow_of
from bench.peers.protocol import Client, Stage


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    ingress, admin = stage.server_url.split()
    workflow = restate.Workflow("bench")

    @workflow.main()
    async def main(context: restate.WorkflowContext, prompt: str) -> str:
        def step(action, *arguments):
            return context.run_typed(action.__name__, action, restate.RunOptions(), *arguments)

        return await function(step, context.key(), prompt)

    async with (
        workflow_of(stage) as (function, _),
        _endpoint(workflow) as endpoint,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):

        async def run(id: str, prompt: str) -> str:
            async with http.post(f"{ingress}/bench/{id}/main", json=prompt) as reply:
                return await (reply.json() if reply.ok else reply.text())

        async def until_accepted(method: str, url: str, body: object = None) -> None:
            for _ in range(600):
                async with http.request(method, url, json=body) as reply:
                    if reply.ok:
                        return
                    refusal = await reply.text()
                await asyncio.sleep(0.05)
            raise TimeoutError(f"{url}: {refusal}")

        # A new server listens before it is ready for either.
        await until_accepted("POST", f"{admin}/deployments", {"uri": endpoint})
        await until_accepted("GET", f"{ingress}/restate/health")
        yield Client(run)


@asynccontextmanager
async def _endpoint(workflow: restate.Workflow) -> AsyncIterator[str]:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    config = Config.from_mapping(
        bind=[f"fd://{listener.detach()}"],
        loglevel="ERROR",
        # Otherwise Hypercorn limits the runs at once, and closes the connection now and then.
        h2_max_concurrent_streams=10**6,
        keep_alive_max_requests=10**9,
    )
    app, stop = restate.app([workflow]), asyncio.Event()
    serving = asyncio.create_task(serve(app, config, shutdown_trigger=stop.wait))
    try:
        yield url
    finally:
        stop.set()
        await serving

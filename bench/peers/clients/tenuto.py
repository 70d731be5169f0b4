"""Tenuto over HTTP: a workflow with one AGENT task."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from bench.peers.protocol import Client, Stage
from bench.rig import Process, Rig


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession() as http:
        rig = Rig(http, Process(stage.server_url, 0), Process(stage.model_url, 0), db="")
        await rig.deploy("http")

        async def run(id: str, prompt: str) -> str:
            request = {"correlationId": id, "input": {"turns": prompt}}
            path = "/workflow/execute/bench/1?waitForSeconds=120"
            return _text(await rig.call("POST", path, request))

        async def collect(id: str) -> str:
            path = f"/workflow/bench/correlated/{id}?includeClosed=true"
            while True:
                [workflow] = await rig.call("GET", path)
                if workflow["status"] != "RUNNING":
                    return _text(workflow)
                await asyncio.sleep(0.1)

        yield Client(run, collect)


def _text(workflow: dict[str, Any]) -> str:
    return workflow["output"].get("text") or str(workflow.get("reasonForIncompletion"))

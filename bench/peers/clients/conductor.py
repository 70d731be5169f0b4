"""Conductor over HTTP: a workflow with one AGENT task."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from bench.peers.protocol import Client, Stage
from bench.rig import Process, Rig


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession() as http:
        rig = Rig(http, Process(stage.server_url, 0), Process(stage.model_url, 0), db="")
        await _deploy(rig)

        async def run(id: str, prompt: str) -> str:
            return await result_of(rig, "bench", {"correlationId": id, "input": {"turns": prompt}})

        yield Client(run)


async def result_of(rig: Rig, name: str, request: dict[str, object]) -> str:
    """Run a workflow. Conductor cannot hold a request open for long, so a slow one is polled."""
    path = f"/workflow/execute/{name}/1?waitForSeconds=20"
    workflow = await rig.call("POST", path, {"name": name, "version": 1, **request})
    id = workflow["workflowId"]
    while workflow["status"] == "RUNNING":
        await asyncio.sleep(0.1)
        workflow = await rig.call("GET", f"/workflow/{id}?includeTasks=false")
    if workflow["status"] != "COMPLETED":
        return f"{workflow['status']}: {workflow.get('reasonForIncompletion')}"
    return str(workflow["output"].get("text"))


async def _deploy(rig: Rig) -> None:
    tool = {
        "name": "double",
        "description": "Double a number.",
        "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}},
        "toolType": "http",
        "config": {"url": f"{rig.model.url}/double", "method": "POST"},
    }
    agent = {"name": "bench_agent", "model": "litellm/bench", "maxTurns": 1000, "tools": [tool]}
    await rig.call("POST", "/agent/deploy", {"agentConfig": agent})
    given = {
        "agentType": "conductor",
        "name": agent["name"],
        "prompt": "${workflow.input.turns}",
        "pollIntervalSeconds": 1,  # the least; the task learns of its run's end only by polling
    }
    task = {"name": "ask", "taskReferenceName": "ask", "type": "AGENT", "inputParameters": given}
    await rig.call("PUT", "/metadata/workflow", [{"name": "bench", "version": 1, "tasks": [task]}])

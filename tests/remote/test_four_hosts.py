"""One module of functions gives the same results wherever it runs."""

import asyncio
import json

import pytest

from tenuto import Tenuto
from tenuto.loader import load_workers
from tests.handlers.agent.scenes import HELPER, forked, starting
from tests.support.api import task
from tests.support.commands import tenuto
from tests.support.mock import calls
from tests.support.servers import TENUTO, Server, ServerProcess, clean_environment

MODULE = '''
import threading, tenuto

released = threading.Event()
attempts = []

@tenuto.worker
def blocking():
    return released.wait(10)

@tenuto.worker(name="release")
async def set_free():
    released.set()
    return {"freed": True}

@tenuto.worker
def flaky(context: tenuto.Context):
    attempts.append(context.idempotency_key)
    if len(attempts) == 1:
        raise ValueError("not yet")
    return attempts[0] == attempts[1]

@tenuto.worker
def add(a: int, b: int = 2) -> int:
    """Add two numbers."""
    return a + b

@tenuto.worker
async def refuse():
    raise tenuto.TerminalError("never")
'''
WORKFLOW = {
    "name": "everything",
    "tasks": [
        *forked([task("blocking")], [task("release")]),
        task("flaky", taskDefinition={"name": "flaky", "retryDelaySeconds": 0}),
        starting(agentConfig=HELPER | {"tools": [{"name": "add"}, {"name": "refuse"}]}),
    ],
    "outputParameters": {
        **{ref: f"${{{ref}.output}}" for ref in ("blocking", "release", "flaky")},
        "agent": "${agent.output.text}",
    },
}


async def output_on(server):
    return (await server.ended(await server.post("/workflow", {"workflowDef": WORKFLOW})))["output"]


async def serve(module, db, env):
    async with ServerProcess(db, env, ["--workers", str(module)]) as server:
        return await output_on(server)


async def run(module, db, env):
    path = module.with_name("workflow.json")
    path.write_text(json.dumps(WORKFLOW))
    return (await tenuto("run", path, "--workers", module, env=env)).output


async def python_api(module, db, env):
    async with Tenuto(db, workers=[str(module)]) as t:
        return (await t.run(WORKFLOW))["output"]


async def worker(module, db, env):
    async with ServerProcess(db, env, ["--remote-tasks", "AGENT"]) as server:
        process = await asyncio.create_subprocess_exec(
            *TENUTO, "worker", "--server", f"{server.url}/api", module, env=clean_environment()
        )
        try:
            return await output_on(server)
        finally:
            process.kill()
            await process.wait()


@pytest.mark.parametrize(
    "host",
    [python_api, worker, *(pytest.param(host, marks=pytest.mark.full) for host in (serve, run))],
)
async def test_the_same_module_everywhere(host, tmp_path, db, mock, monkeypatch):
    for name, value in mock.env.items():
        monkeypatch.setenv(name, value)
    module = tmp_path / "everywhere.py"
    module.write_text(MODULE)
    mock.script(calls(("add", {"a": 1}), ("refuse", {})), "Done")
    assert await host(module, db, mock.env) == {
        "blocking": {"result": True},
        "release": {"freed": True},
        "flaky": {"result": True},
        "agent": "Done",
    }
    assert mock.requests[0]["tools"][0]["function"] == {
        "name": "add",
        "description": "Add two numbers.",
        "parameters": {
            "type": "object",
            "properties": {"a": {"type": "integer"}, "b": {"type": "integer", "default": 2}},
            "required": ["a"],
        },
    }
    added, refused = (message["content"] for message in mock.requests[1]["messages"][-2:])
    assert json.loads(added) == {"result": 3}
    assert "TerminalError: never" in refused


async def test_a_function_fills_only_what_a_worker_tool_leaves_out(db, mock):
    def own(a: int):
        """From the docstring."""

    def person(a: int):
        """Not this tool's."""

    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    tools = [{"name": "own", "inputSchema": schema}, {"name": "person", "toolType": "human"}]
    mock.script("Done")
    async with Server(db, mock.env, functions=load_workers([own, person])) as server:
        await server.post("/agent/deploy", {"agentConfig": HELPER | {"tools": tools}})
        started = await server.post("/agent/start", {"name": "helper", "prompt": "Go"})
        await server.agent(started["executionId"])
        assert (await server.get("/agent/helper"))["tools"] == tools
    first, second = (tool["function"] for tool in mock.requests[0]["tools"])
    assert (first["description"], first["parameters"]) == ("From the docstring.", schema)
    assert list(second["parameters"]["properties"]) == ["question"]


@pytest.mark.parametrize("bad", [{"name": ""}, {"name": "a", "inputSchema": {"type": "array"}}])
async def test_a_bad_announcement_is_refused(server, bad):
    assert (await server.send("PUT", "/metadata/tools", [bad])).status == 400

"""Agents and workflows as MCP tools, with the official clients as callers."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tenuto.api.mcp.forms import form_for, response_in
from tenuto.model.roles import Role
from tests.support.agents import Held, config, http, human, results
from tests.support.api import eventually, task
from tests.support.commands import execute
from tests.support.environments import node_modules
from tests.support.mock import calls
from tests.support.pauses import answer, next_pause
from tests.support.servers import TENUTO, Server, ServerProcess, clean_environment

pytestmark = pytest.mark.full

GO = {"prompt": "Go"}
YES = {"approved": True}


@pytest.fixture
async def server(db, mock):
    async with Server(db, mock.env, mcp=True) as server:
        await deploy(server, mock)
        yield server


async def deploy(server, mock):
    agent = config(http(mock, "refund", gated=True), human())
    await server.post("/agent/deploy", {"agentConfig": agent})


@asynccontextmanager
async def connected(server, secret="", **options):
    headers = {"Authorization": f"Bearer {secret}"} if secret else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as session,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=session), **options) as mcp,
    ):
        yield mcp


def over_stdio(server, env=None, **options):
    command, *args = *TENUTO, "mcp", "--server", f"{server.url}/api"
    return Client(StdioServerParameters(command=command, args=args, env=env), **options)


class User:
    def __init__(self, action="accept", content=YES):
        self.asked, self._result = [], types.ElicitResult(action=action, content=content)

    async def __call__(self, _context, params):
        self.asked.append(params.message)
        return self._result


def status(result):
    return result.structured_content["status"]


def run_of(result):
    return {"runId": result.structured_content["runId"]}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_agents_and_workflows_that_opt_in_are_tools(server, mock, mode):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    hidden = {"name": "hidden", "tasks": [task("t", "NOOP")]}
    echo = hidden | {
        "name": "echo",
        "metadata": {"mcp.enabled": True},
        "inputSchema": {"name": "echo", "type": "JSON", "data": schema},
        "outputParameters": {"got": "${workflow.input}"},
    }
    await server.call("PUT", "/metadata/workflow", [hidden, echo, echo | {"name": "helper"}])
    mock.script("Hello")
    async with connected(server, mode=mode) as mcp:
        names = [tool.name for tool in (await mcp.list_tools()).tools]
        assert names.pop(2).startswith("helper_")
        assert names == ["helper", "echo", "tenuto_result", "tenuto_cancel"]
        assert (await mcp.call_tool("helper", GO)).content[0].text == "Hello"
        for n in (1, 2):  # a key that is reused for other inputs is another job
            echoed = await mcp.call_tool("echo", {"n": n, "tenuto_run_key": "k"})
            assert echoed.structured_content["output"] == {"got": {"n": n}}
        refused = await mcp.call_tool("echo", {"n": "one"})
        assert refused.is_error and "integer" in refused.content[0].text
        with pytest.raises(MCPError, match="Unknown tool"):
            await mcp.call_tool("hidden", {})


@pytest.mark.parametrize(
    ("action", "content", "refunds", "waits"),
    [
        ("accept", YES, 1, False),
        ("accept", {"approved": False}, 0, False),
        ("decline", None, 0, False),
        ("accept", {}, 0, True),
        ("cancel", None, 0, True),
    ],
)
async def test_only_the_users_yes_approves(server, mock, action, content, refunds, waits):
    mock.script(calls(("refund", {"amount": 20})))
    mock.brain = lambda: "Done"
    user = User(action, content)
    async with connected(server, elicitation_callback=user) as mcp:
        result = await mcp.call_tool("helper", GO)
    assert user.asked == ["'helper' asks for your approval to call:\nrefund {\"amount\": 20}"]
    assert (len(mock.tool_calls), status(result) == "WAITING") == (refunds, waits)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_without_a_form_a_pause_waits_in_the_inbox(server, mock, mode):
    mock.script(calls(("refund", {})), "Done")
    async with connected(server, mode=mode) as mcp:
        run = run_of(await mcp.call_tool("helper", GO))
        assert (await mcp.call_tool("tenuto_result", run | YES)).is_error
        assert status(await mcp.call_tool("tenuto_result", run | {"waitSeconds": 0})) == "WAITING"
        assert not mock.tool_calls
        await answer(server, await next_pause(server, run["runId"]), response=YES)
        assert (await mcp.call_tool("tenuto_result", run)).content[0].text == "Done"


async def test_a_workers_key_answers_questions_approves_nothing_and_sees_its_own(server, mock):
    keys = server.app.services.keys
    mine, other = [(await keys.create(name, Role.WORKER)).secret for name in ("mine", "other")]
    mock.script(calls(("ask", {"question": "Which order?"})), calls(("refund", {})))
    user = User(content={"response": "A-1"})
    async with connected(server, mine, elicitation_callback=user) as mcp:
        waiting = await mcp.call_tool("helper", GO)
        assert user.asked == ["'helper' asks: Which order?"]
        assert "A-1" in str(results(mock.requests[-1]))
        run, [pause] = run_of(waiting), waiting.structured_content["pauses"]
        unasked = {pause["id"]: types.ElicitResult(action="accept", content=YES)}
        refused = await mcp.session.call_tool("tenuto_result", run, input_responses=unasked)
        assert status(refused) == "WAITING" and "role worker" in refused.content[-1].text
        async with connected(server, other) as stranger:
            assert "no run" in (await stranger.call_tool("tenuto_cancel", run)).content[0].text
        assert status(await mcp.call_tool("tenuto_cancel", run)) == "TERMINATED"
    assert not mock.tool_calls


def test_a_form_holds_plain_fields_and_a_blank_one_is_no_answer():
    fields = {"approved": {"type": "boolean", "default": True}, "lines": {"type": "array"}}
    schema = {"type": "object", "properties": fields}
    pause = {"name": "w", "kind": "task", "question": "Q", "details": {}, "responseSchema": schema}
    form = form_for(pause).params.requested_schema
    assert form["properties"] == {"approved": {"type": "boolean"}}
    assert form_for(pause | {"responseSchema": schema | {"required": ["lines"]}}) is None
    filled = types.ElicitResult(action="accept", content=YES | {"edited_output": ""})
    assert response_in(filled, pause) == YES


async def test_another_site_is_refused(server):
    headers = {"Origin": "http://localhost:1"}
    async with server.http.post(f"{server.url}/mcp", json={}, headers=headers) as response:
        assert response.status == 403


async def test_a_run_outlives_its_connection_and_its_node(postgres_db, mock):
    held, heard = Held("Done"), []
    mock.brain = held
    job = GO | {"tenuto_run_key": "job-1"}

    async def note(progress, total, message):
        heard.append(message)

    async with (
        ServerProcess(postgres_db, mock.env, ["--mcp", "--drain", "0"]) as first,
        Server(postgres_db, mock.env, mcp=True) as second,
    ):
        await deploy(first, mock)
        async with connected(first) as mcp:
            await mcp.list_tools()  # or the client would ask for them after the node has gone
            dropped = asyncio.create_task(mcp.call_tool("helper", job, progress_callback=note))
            await eventually(lambda: heard and held.reached.is_set())
            dropped.cancel()
            heard.clear()
            again = asyncio.create_task(mcp.call_tool("helper", job, progress_callback=note))
            await eventually(lambda: heard)
            first.process.terminate()
            stopped = await again
        assert status(stopped) == "RUNNING" and run_of(stopped)["runId"] in heard[0]
        held.release()
        async with connected(second) as mcp:
            for name, arguments in (("tenuto_result", run_of(stopped)), ("helper", job)):
                assert (await mcp.call_tool(name, arguments)).content[0].text == "Done"
        assert (await second.get("/agent/executions"))["totalHits"] == 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_stdio_carries_the_key_and_the_form(server, mock, mode):
    made = await server.app.services.keys.create("desk", Role.OPERATOR)
    env = {"CONDUCTOR_AUTH_KEY": made.key.id, "CONDUCTOR_AUTH_SECRET": made.secret}
    mock.script(calls(("refund", {})), "Done")
    user = User()
    async with over_stdio(server, env, mode=mode, elicitation_callback=user) as mcp:
        assert (await mcp.call_tool("helper", GO)).content[0].text == "Done"
    assert len(user.asked) == len(mock.tool_calls) == 1


async def test_stdio_says_what_is_wrong_with_the_server(db):
    async with Server(db) as server, over_stdio(server) as mcp:
        with pytest.raises(MCPError, match="with --mcp"):
            await mcp.list_tools()
        await server.app.services.keys.create("admin", Role.ADMIN)
        with pytest.raises(MCPError, match="needs a key"):
            await mcp.list_tools()
        await server.restart()  # on another port
        with pytest.raises(MCPError, match="/mcp: All connection attempts failed"):
            await mcp.call_tool("helper", GO)


@pytest.mark.parametrize(
    ("mode", "stdio", "asks"), [("auto", False, 1), ("legacy", False, 0), ("legacy", True, 1)]
)
async def test_the_typescript_client(server, mock, tmp_path, mode, stdio, asks):
    (tmp_path / "node_modules").symlink_to(node_modules("mcp-typescript"))
    script = shutil.copy(Path(__file__).parent / "mcp_client.mjs", tmp_path)
    target = [*TENUTO, "mcp", "--server", f"{server.url}/api"] if stdio else [f"{server.url}/mcp"]
    mock.script(calls(("refund", {})))
    mock.brain = lambda: "Done"
    done = await execute("node", script, mode, *target, cwd=tmp_path, env=clean_environment())
    assert done.code == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["tools"][0] == "helper" and seen["runId"] in seen["progress"][0]
    assert seen["status"] == ("COMPLETED" if asks else "WAITING")
    assert len(seen["asked"]) == len(mock.tool_calls) == asks

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from aiohttp import web

from tenuto.clients.mcp import IDEMPOTENCY_KEY
from tests.support.api import eventually, task
from tests.support.environments import environment
from tests.support.servers import Server, clean_environment, free_port

TERMINAL = "FAILED_WITH_TERMINAL_ERROR"


class Peer:
    """Demands a session, lists one tool a page, and echoes a call's arguments."""

    def __init__(self, mock):
        mock.tools["mcp"] = self.serve
        self.url = f"{mock.url}/tool/mcp"
        self.sessions, self.opened, self.calls, self.faults = set(), 0, [], []

    async def serve(self, request):
        session = request.headers.get("Mcp-Session-Id")
        if request.method == "DELETE":
            self.sessions.discard(session)
            return web.Response()
        asked, headers = await request.json(), {}
        if asked["method"] == "initialize":
            self.opened += 1
            self.sessions.add(str(self.opened))
            headers["Mcp-Session-Id"] = str(self.opened)
            result = {"protocolVersion": "2025-06-18"}
        elif session not in self.sessions:
            return web.Response(status=404)
        elif "id" not in asked:
            return web.Response(status=202)
        elif asked["method"] == "tools/list":
            page = asked["params"].get("cursor", "a")
            result = {"tools": [{"name": page}], "nextCursor": {"a": "b", "b": "c"}.get(page)}
        else:
            assert request.headers["MCP-Protocol-Version"] == "2025-06-18"
            self.calls.append(asked["params"])
            if self.faults:
                return self.faults.pop()
            text = json.dumps(asked["params"]["arguments"])
            result = {"content": [{"type": "text", "text": text}]}
        return web.json_response({"id": asked["id"], "result": result}, headers=headers)


@pytest.fixture
def peer(mock):
    return Peer(mock)


def call(url, method="echo", ref="call", **inputs):
    given = {"mcpServer": url, "method": method, **inputs}
    return task(ref, "CALL_MCP_TOOL", given, taskDefinition={"retryDelaySeconds": 0})


async def last(server, *tasks):
    return (await server.ended(await server.start(list(tasks))))["tasks"][-1]


async def test_every_page_of_tools_is_listed(server, peer):
    done = await last(server, task("list", "LIST_MCP_TOOLS", {"mcpServer": peer.url}))
    assert done["outputData"] == {"tools": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}


async def test_a_session_is_shared_renewed_and_ended(server, peer):
    done = await asyncio.gather(*(last(server, call(peer.url, n=n)) for n in range(5)))
    assert [d["outputData"]["content"][0]["parsed"] for d in done] == [{"n": n} for n in range(5)]
    assert peer.opened == 1
    peer.sessions.clear()
    again = await last(server, call(peer.url))
    assert (again["status"], again["retryCount"], peer.opened) == ("COMPLETED", 0, 2)
    await last(server, call(peer.url, headers={"Authorization": "Bearer other"}))
    assert peer.opened == 3
    await server.restart()
    assert peer.sessions == set()


async def test_a_retry_carries_the_same_key_and_another_task_does_not(server, peer):
    peer.faults.append(web.Response(status=503))
    await last(server, call(peer.url), call(peer.url, ref="other"))
    first, retry, other = (params["_meta"][IDEMPOTENCY_KEY] for params in peer.calls)
    assert first == retry != other


async def test_a_refusal_is_final_and_hides_the_token(server, peer):
    peer.faults.append(web.Response(status=401, text="Bad token s3cret"))
    done = await last(server, call(peer.url, headers={"Authorization": "Bearer s3cret"}))
    assert done["status"] == TERMINAL
    assert done["reasonForIncompletion"].endswith("HTTP 401: Bad token ***")


async def test_a_redirect_is_followed_only_within_the_origin(server, peer, mock):
    async def moved(request):
        return web.Response(status=307, headers={"Location": request.query["to"]})

    mock.tools["moved"] = moved
    url = f"{mock.url}/tool/moved?to="
    assert (await last(server, call(url + peer.url)))["status"] == "COMPLETED"
    assert "another origin" in (await last(server, call(url + server.url)))["reasonForIncompletion"]


async def test_the_outbound_guard_applies(db, peer):
    async with Server(db, public_egress_only=True) as server:
        assert (await last(server, call(peer.url)))["status"] == TERMINAL
    assert peer.opened == 0


@asynccontextmanager
async def official(port, mode):
    async def listening():
        assert process.returncode is None
        with suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    python = await asyncio.to_thread(environment, "mcp")
    script = Path(__file__).parents[1] / "support" / "mcp_server.py"
    process = await asyncio.create_subprocess_exec(
        python, "-I", script, str(port), mode, env=clean_environment()
    )
    try:
        await eventually(listening, 60)
        yield
    finally:
        process.kill()
        await process.wait()


@pytest.mark.full
async def test_the_official_server_in_each_mode_and_across_its_restarts(server):
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    tasks = [
        task("list", "LIST_MCP_TOOLS", {"mcpServer": url}),
        call(url, "add", "add", arguments={"a": 1, "b": 2}),
        call(url, "meta", "meta"),
        call(url, "fail", "fail"),
    ]
    for mode in ("sse", "json", "stateless"):
        async with official(port, mode):
            run = await server.ended(await server.start(tasks))
        assert run["status"] == "COMPLETED", run["reasonForIncompletion"]
        listed, added, meta, failed = (done["outputData"] for done in run["tasks"])
        assert [tool["name"] for tool in listed["tools"]] == ["add", "meta", "fail"]
        assert added["content"][0]["parsed"] == added["structuredContent"] == {"sum": 3}
        assert meta["content"][0]["parsed"][IDEMPOTENCY_KEY]
        assert (added["isError"], failed["isError"]) == (False, True)

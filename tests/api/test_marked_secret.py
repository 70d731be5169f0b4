"""A marked secret goes through every feature, to peers that echo it, and is then found nowhere."""

import json
import logging
from types import SimpleNamespace

import pytest
from aiohttp import test_utils, web

import tenuto
from tenuto.loader import load_workers
from tests.handlers.a2a.peers import MockPeer
from tests.support import agents
from tests.support.api import agent_task, by_ref, task
from tests.support.mock import calls, failure
from tests.support.plans import op, plan, planning, step
from tests.support.servers import Server

MARK = "s3cret-mark"
TOKEN = "${workflow.secrets.TOKEN}"
IN_TASK, IN_TOOL = {"Authorization": f"Bearer {TOKEN}"}, {"Authorization": "Bearer ${TOKEN}"}
VIEWS = ["/api/workflow/{}", "/api/workflow/{}/export", "/runs/{}", "/runs", "/metrics"]


@tenuto.worker
def careless(context: tenuto.Context):
    raise ValueError(f"Bad token {context.secret('TOKEN')}")


@pytest.fixture
async def marked(sqlite_db, mock, caplog):
    """A test adds its runs to `ids`. Afterwards all that was kept or shown is searched."""
    caplog.set_level(logging.INFO)
    seen, ids = [], []

    async def collect(request):
        seen.append(await request.read())
        return web.Response()

    collector = web.Application()
    collector.router.add_post("/v1/traces", collect)
    collecting = test_utils.TestServer(collector)
    await collecting.start_server()
    settings = {"functions": load_workers([careless]), "log_runs": True}
    settings["otlp_endpoint"] = str(collecting.make_url(""))
    async with Server(sqlite_db, mock.env, **settings) as server:
        await server.call("PUT", "/secrets/TOKEN", data=MARK)
        yield SimpleNamespace(server=server, ids=ids, seen=seen)
        for path in [view.format(id) for view in VIEWS for id in ids]:
            async with server.http.get(server.url + path) as response:
                assert response.status == 200, path
                seen.append(await response.text())
        seen += [file.read_bytes() for file in sqlite_db.parent.iterdir()]
    await collecting.close()
    logs = [caplog.handler.format(record) for record in caplog.get_records("call")]
    assert ids[0].encode() in seen[-1]  # the spans, which are sent as the server stops
    assert MARK not in str([seen, logs, mock.requests])


async def only_task(marked, spec):
    marked.ids.append(await marked.server.start([spec | {"retryCount": 0}]))
    return by_ref(await marked.server.ended(marked.ids[-1]))[spec["taskReferenceName"]]


def echoing_mcp(mock):
    async def serve(request):
        asked, said = await request.json(), request.headers["Authorization"]
        result = {"tools": [{"name": "who", "description": said}]}
        if asked["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": said}]}
        return web.json_response({"id": asked.get("id"), "result": result})

    mock.tools["mcp"] = serve
    return f"{mock.url}/tool/mcp"


async def test_a_workflows_tasks(marked, mock):
    await marked.server.call("PUT", "/secrets/PAIR", data=json.dumps({"key": f"{MARK}/2"}))
    mock.tools["deny"] = lambda request: web.Response(status=401, text=request.query["key"])
    echo = {"uri": f"{mock.url}/tool/echo", "method": "GET", "headers": IN_TASK}
    deny = {"uri": f"{mock.url}/tool/deny?key=${{workflow.secrets.PAIR.key}}", "method": "GET"}
    call = {"mcpServer": echoing_mcp(mock), "method": "who", "headers": IN_TASK}
    for spec in [
        task("echo", "HTTP", {"http_request": echo}),
        task("deny", "HTTP", {"http_request": deny}),
        task("call", "CALL_MCP_TOOL", call),
        task("jq", "JSON_JQ_TRANSFORM", {"token": TOKEN, "queryExpression": ".token"}),
        task("careless"),
    ]:
        assert "[masked]" in str(await only_task(marked, spec))
    assert mock.tool_calls[0]["headers"]["Authorization"] == f"Bearer {MARK}"


async def test_an_a2a_peer(marked):
    async with MockPeer("1.0") as peer:
        peer.state, peer.chunks = "completed", [MARK]
        assert "[masked]" in str(await only_task(marked, peer.called(headers=IN_TASK)))
    assert peer.headers["Authorization"] == f"Bearer {MARK}"


async def test_an_agents_prompt_takes_no_secret(marked):
    await marked.server.post("/agent/deploy", {"agentConfig": agents.config()})
    refused = await only_task(marked, agent_task(name="helper", prompt=TOKEN))
    assert "cannot be handed to another run" in refused["reasonForIncompletion"]


async def test_a_workers_output_reason_and_logs(marked):
    server = marked.server
    marked.ids.append(await server.start([task("use", inputs={"token": TOKEN}, retryCount=0)]))
    polled = await server.poll("use")
    log = f"/tasks/{polled['taskId']}/log"
    await server.post(log, data=f"Using {MARK}")
    await server.report(polled, "FAILED", {MARK: [MARK]}, reasonForIncompletion=MARK, logs=[MARK])
    assert polled["inputData"] == {"token": MARK}
    assert [line["log"] for line in await server.get(log)] == ["Using [masked]", "[masked]"]


async def test_a_secret_that_changes_while_a_worker_holds_it(marked):
    server = marked.server
    marked.ids.append(await server.start([task("use", inputs={"token": TOKEN})]))
    polled = await server.poll("use")
    await server.call("PUT", "/secrets/TOKEN", data="another")
    await server.call("DELETE", "/secrets/TOKEN")
    await server.report(polled, output=polled["inputData"])
    assert (await server.ended(marked.ids[0]))["output"] == {"token": "[masked]"}


async def test_an_agents_tools(marked, mock):
    server = marked.server
    paths = {"/echo": {"get": {"operationId": "look", "summary": f"For {MARK}"}}}
    servers = [{"url": f"{mock.url}/tool"}]
    mock.tools["spec"] = lambda _: {"openapi": "3.0.0", "servers": servers, "paths": paths}
    tools = [
        agents.http(mock, "fetch", headers=IN_TOOL),
        agents.worker("work"),
        *(
            {"name": kind, "toolType": kind, "config": {"headers": IN_TOOL, **place}}
            for kind, place in [
                ("mcp", {"server_url": echoing_mcp(mock)}),
                ("api", {"url": f"{mock.url}/tool/spec"}),
            ]
        ),
    ]
    mock.script(calls(*((name, {}) for name in ("fetch", "work", "who", "look"))), "Done.")
    marked.ids.append(
        id := await agents.start(server, agents.config(*tools, credentials=["TOKEN"]))
    )
    polled = await server.poll("work")
    await server.report(polled, output=polled["runtimeMetadata"])
    marked.seen += [await agents.ended(server, id), await agents.all_events(server, id)]
    told = [m["content"] for m in mock.requests[-1]["messages"] if m["role"] == "tool"]
    assert ["[masked]" in result for result in told] == [True] * 4


async def test_a_passthrough_workers_reports(marked):
    server, said = marked.server, {"key": MARK}
    whole = {"metadata": {"_framework_passthrough": True}, "credentials": ["TOKEN"]}
    id = await agents.start(server, agents.config(agents.worker("coder"), **whole))
    polled = await server.poll("coder")
    await server.post(f"/agent/events/{id}", {"type": "tool_result", "result": said})
    record = {"workflowName": "scout", "input": said, "parentWorkflowId": id}
    sub = (await server.post("/agent/execution", record))["executionId"]
    shown = {"taskDefName": "Read", "referenceTaskName": "t", "inputData": said}
    await server.post(f"/agent/{sub}/tasks", shown)
    await server.post(f"/agent/tasks/{sub}/t/COMPLETED", said)
    await server.post(f"/agent/execution/{sub}/complete", said)
    await server.report(polled, output={"result": MARK})
    marked.ids += [id, sub]
    marked.seen.append(await agents.all_events(server, id))
    assert polled["runtimeMetadata"] == {"TOKEN": MARK}


async def test_a_planners_documents(marked, mock):
    mock.script(json.dumps(plan(step("one", op("fetch")))), "Done.")
    documents = [{"url": f"{mock.url}/tool/wiki", "headers": IN_TOOL}]
    agent = planning(agents.http(mock, "fetch"), plannerContext=documents)
    marked.ids.append(id := await agents.start(marked.server, agent))
    await agents.ended(marked.server, id)
    assert "Bearer [masked]" in agents.last_said(mock.requests[0])


async def test_a_providers_key(marked, mock):
    mock.script(failure(401, f"Incorrect API key: {MARK}"))
    agent = agents.config(
        baseUrl=mock.env["OPENAI_BASE_URL"], metadata={"tenuto": {"apiKeySecret": "TOKEN"}}
    )
    marked.ids.append(id := await agents.start(marked.server, agent))
    assert "Incorrect API key" in str(await agents.ended(marked.server, id))
    marked.seen.append(await agents.all_events(marked.server, id))

"""The limits that an operator can set, and what an overloaded server does."""

import asyncio
import gzip
import json

import aiohttp
import pytest

from tenuto.model.limits import LIMITS, MB
from tests.support import agents
from tests.support.agents import Held, config, human, worker
from tests.support.api import agent_task, eventually, task
from tests.support.mock import calls
from tests.support.servers import Server, ServerProcess
from tests.support.workflows import dynamic_fork, fork, nested

WORKFLOW = {"name": "one", "tasks": [task("a")]}


@pytest.fixture
def limit(monkeypatch):
    return lambda name, value: monkeypatch.setattr(LIMITS, name, value)


async def run_count(server):
    return (await server.app.engine.store.select("SELECT count(*) FROM executions"))[0][0]


async def test_a_body_is_counted_however_it_is_sent_and_a_skill_may_be_larger(db, limit):
    limit("body_bytes", 1000)
    body = json.dumps({"workflowDef": WORKFLOW}).encode().ljust(1001)

    async def chunks():
        yield body[:500]
        yield body[500:]

    async with Server(db) as server:
        zipped = {"data": gzip.compress(body), "headers": {"Content-Encoding": "gzip"}}
        for options in ({"data": body}, {"data": chunks()}, zipped):
            reply = await server.send("POST", "/workflow", **options)
            assert reply.status == 413
            assert "1000 bytes (--max-body-mb)" in reply.body["message"]
        assert await run_count(server) == 0
        await server.post("/workflow", data=body[:1000])
        form = aiohttp.FormData()
        form.add_field("package", bytes(2000), filename="skill.zip")
        reply = await server.send("POST", "/skills/register", data=form)
        assert (reply.status, "zip" in reply.body["message"]) == (400, True)


@pytest.mark.parametrize("path", ["workflow", "skills/register"])
async def test_a_body_that_says_it_is_too_long_is_refused_before_it_is_sent(server, path):
    reader, writer = await asyncio.open_connection(*server.url.removeprefix("http://").split(":"))
    writer.write(
        f"POST /api/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {100 * MB}\r\n"
        "Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode()
    )
    assert b" 413 " in await asyncio.wait_for(reader.readline(), 15)
    writer.close()


async def test_a_fork_that_is_too_wide_starts_no_branch(server, limit):
    limit("fork_width", 2)
    for forked in (
        lambda width: fork("f", *([task(f"t{n}", "NOOP")] for n in range(width))),
        lambda width: dynamic_fork("f", forkTaskType="NOOP", forkTaskInputs=[{}] * width),
    ):
        assert (await server.ended(await server.start(forked(2))))["status"] == "COMPLETED"
        run = await server.ended(await server.start(forked(3)))
        assert "over 2 branches (--max-fork-width)" in run["reasonForIncompletion"]
        assert [each["status"] for each in run["tasks"]] == ["FAILED_WITH_TERMINAL_ERROR"]


@pytest.mark.full
async def test_the_defaults_allow_a_fork_of_ten_thousand(server):
    await server.start(dynamic_fork("f", forkTaskName="work", forkTaskInputs=[{}] * 10_000))
    assert await server.get("/tasks/queue/size", taskType="work") == 10_000


async def test_overload_refuses_new_starts_and_finishes_what_was_accepted(db, mock, limit):
    async with Server(db, mock.env, a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": config()})
        parent = await server.start([task("first"), agent_task(name="helper", prompt="Go")])
        first = await server.poll("first")
        mock.script(held := Held("Slow"), "Child", "Later")
        slow = await agents.start(server, config())
        await held.reached.wait()
        limit("backlog", 1)
        for path, body in (
            ("/workflow", {"workflowDef": WORKFLOW}),
            ("/workflow/test", {"workflowDef": WORKFLOW}),
            ("/agent/start", {"name": "helper", "prompt": "Go"}),
            ("/a2a/agent/helper", a2a("message/send")),
        ):
            reply = await server.send("POST", path, body)
            assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
            assert "--max-backlog" in str(reply.body)
        assert await run_count(server) == 2
        assert (await server.get(f"/agent/{slow}/status"))["status"] == "RUNNING"
        await server.report(first)
        assert (await server.ended(parent))["status"] == "COMPLETED"
        held.release()
        await agents.ended(server, slow)
        await eventually(lambda: server.app.engine.backlog == 0)
        assert (await agents.run(server, config()))["output"]["result"] == "Later"


async def test_runs_that_wait_for_people_or_workers_are_no_backlog(server, mock):
    await server.post("/agent/deploy", {"agentConfig": config(human())})
    mock.script(calls(("ask", {"question": "Who?"})))
    for waiting in (task("a"), task("a", "HUMAN"), agent_task(name="helper", prompt="Go")):
        await server.start([waiting])
    child = {"name": "child", "workflowDefinition": {"name": "child", "tasks": [task("a")]}}
    await server.start([task("s", "SUB_WORKFLOW", subWorkflowParam=child)])
    await eventually(lambda: mock.requests and server.app.engine.backlog == 0)
    assert await run_count(server) == 6


async def test_streams_of_every_kind_share_one_limit(db, mock, limit):
    limit("streams", 1)
    async with Server(db, mock.env, a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": config()})
        mock.script(calls(("work", {})))
        id = await agents.start(server, config(worker("work")))
        await server.poll("work")
        stream = f"{server.url}/api/agent/stream/{id}"
        async with server.http.get(stream):
            for request in (
                server.http.get(stream),
                server.http.get(f"{server.url}/runs", headers={"Accept": "text/event-stream"}),
                server.http.post(f"{server.url}/api/a2a/agent/helper", json=a2a("message/stream")),
            ):
                async with request as refused:
                    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
                    assert "--max-streams" in await refused.text()
        assert await run_count(server) == 1
        await eventually(lambda: server.app.services.streams.open == 0)
        async with server.http.get(stream) as again:
            assert again.status == 200


async def test_a_limit_is_set_by_a_flag_or_a_variable(db):
    env, flags = {"TENUTO_MAX_BODY_MB": "1"}, ["--max-nesting", "200"]
    async with ServerProcess(db, env, flags) as server:
        assert (await server.send("POST", "/workflow", data=bytes(MB + 1))).status == 413
        id = await server.start([task("a", inputs={"x": "${workflow.input.x}"})], deep(198))
        assert (await server.poll("a"))["inputData"] == deep(198)
        assert (await server.workflow(id))["input"] == deep(198)
        reply = await server.send("POST", "/workflow", {"input": deep(199)})
        assert "200 levels deep (--max-nesting)" in reply.body["message"]


def deep(levels):
    return {"x": nested(levels)}


def a2a(method):
    message = {"role": "user", "messageId": "m", "parts": [{"kind": "text", "text": "Go"}]}
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}

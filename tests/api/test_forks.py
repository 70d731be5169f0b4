"""Forks, and runs in a recorded world. The mock's lists prove what was really called."""

import json
import random

import msgspec
import pytest

from tenuto import Agent, Tenuto
from tenuto.model.recordings import read_recording
from tenuto.rules.worlds import world_from
from tests.support.agents import (
    Held,
    config,
    ended,
    http,
    human,
    last_said,
    results,
    run,
    start,
    worker,
)
from tests.support.mock import calls
from tests.support.recordings import exported
from tests.support.servers import ServerProcess
from tests.support.teams import as_tool, child


async def fork(server, id, at, **changes):
    return (await server.post(f"/agent/{id}/fork", {"at": at} | changes))["executionId"]


async def tasks(server, id):
    return (await server.get(f"/agent/execution/{id}"))["tasks"]


async def usage(server, id):
    return await server.get(f"/workflow/{id}/usage")


async def answered(server, id):
    while not (status := await server.agent(id))["isComplete"]:
        edit = {"approved": True, "args": {"n": 9}, "reason": "Nine"}
        gated = status["pendingTool"].get("toolCalls")
        answer = {"verdicts": {c["id"]: edit for c in gated}} if gated else {"response": "Ann"}
        await server.post(f"/agent/{id}/respond", answer)
    return status


def said(request):
    return json.dumps([request["model"], request["messages"]])


def chance_model(seed):
    """Its reply depends on all that it is sent, so any difference shows in the answer."""

    def model(request):
        chance = random.Random(f"{seed}{said(request)}")
        names = [tool["function"]["name"] for tool in request.get("tools", ())]
        if not names or len(results(request)) >= 3:
            return f"Answer {chance.random()}"
        weights = [0.1 if "transfer" in name else 1 for name in names]
        picked = chance.choices(names, weights, k=chance.randint(1, 2))
        return calls(*[(name, {"question": "?", "n": chance.randint(0, 1)}) for name in picked])

    return model


@pytest.mark.parametrize("shape", ["lone", "tool", "sequential", "parallel", "random", "swarm"])
async def test_a_fork_at_any_step_with_no_edit_is_the_same_run(server, mock, shape):
    tools = http(mock, "find"), http(mock, "pay", gated=True), human()
    ann, bob = child("ann", *tools), child("bob", tools[0])
    team = config(*tools[: shape == "swarm"], strategy=shape, agents=[ann, bob], maxTurns=2)
    agent = {"lone": ann, "tool": config(as_tool(bob), tools[1])}.get(shape, team)
    mock.tools["find"] = lambda _: {"found": len(mock.tool_calls)}  # never the same twice
    mock.brain = chance_model(shape)
    id = await start(server, agent)
    original, made = await answered(server, id), len(mock.tool_calls)
    asked, spent = [said(request) for request in mock.requests], await usage(server, id)
    assert made and original["status"] == "COMPLETED"
    for each in spent["runs"]:
        paid = [call["referenceTaskName"] for call in each["tasks"]]
        for task in await tasks(server, each["executionId"]):
            at, before = task["referenceTaskName"], len(mock.requests)
            forked = await fork(server, each["executionId"], at)
            assert (await server.agent(forked)).get("output") == original["output"], at
            again = [said(request) for request in mock.requests[before:]]
            assert set(again) <= set(asked)
            assert (await usage(server, forked))["modelCalls"] == len(again)
            if shape == "lone":
                paid = paid[paid.index(at) :] if at in paid else paid
                assert again == asked[len(asked) - len(again) :]
                assert len(again) == len(paid) - (at not in paid)
    assert len(mock.tool_calls) == made


async def test_a_new_call_waits_and_has_its_own_key_and_each_run_outlives_the_other(server, mock):
    mock.script(calls(("find", {})), calls(("pay", {"n": 1})), "Paid 1")
    agent = config(http(mock, "find"), http(mock, "pay"))
    id = (await run(server, agent, sessionId="s", budget={"maxModelCalls": 3}))["executionId"]
    before = await server.get(f"/workflow/{id}"), await server.get("/agent/sessions/s")
    mock.script(calls(("pay", {"n": 2})), "Paid 2")
    edit = {"result": {"owed": 2}, "message": "Look again", "idempotencyKey": "k"}
    forked = await fork(server, id, "call_1_0", **edit)
    assert (await server.agent(forked))["pendingTool"]["parameters"] == {"n": 2}
    assert (results(mock.requests[3]), last_said(mock.requests[3])) == ([{"owed": 2}], "Look again")
    assert before == (await server.get(f"/workflow/{id}"), await server.get("/agent/sessions/s"))
    assert await server.get(f"/agent/{id}/forks") == [forked]
    async with server.http.get(f"{server.url}/runs/{id}") as page:
        assert forked in await page.text()
    await server.call("DELETE", f"/workflow/{id}/remove")
    await server.restart()
    assert await fork(server, id, "call_1_0", **edit) == forked
    assert len(mock.tool_calls) == 2
    await server.post(f"/agent/{forked}/respond", {"approved": True})
    assert (await ended(server, forked))["output"]["result"] == "Paid 2"
    assert len({call["headers"]["Idempotency-Key"] for call in mock.tool_calls}) == 3
    assert (await usage(server, forked))["runs"][0]["budget"]["spent"] == {"maxModelCalls": 2}
    assert "_world" not in (await server.get(f"/workflow/{forked}"))["input"]


async def test_a_recorded_approval_never_lets_a_call_be_made(server, mock):
    mock.script(calls(("pay", {})))
    held = mock.tools["pay"] = Held({})
    id = await start(server, config(http(mock, "pay", gated=True)))
    await server.agent(id)
    await server.post(f"/agent/{id}/respond", {"approved": True})
    await held.reached.wait()
    for tools in ("recorded", "live"):
        assert (await server.agent(await fork(server, id, "call_1_0", tools=tools)))["isWaiting"]
    assert len(mock.tool_calls) == 1
    held.release()


async def test_live_tools_run_from_the_step_on_in_a_retried_run(server, mock):
    mock.script(calls(("a", {}), ("b", {})), held := Held("Never"))
    id = await start(server, config(http(mock, "a"), http(mock, "b")))
    await held.reached.wait()
    await server.call("DELETE", f"/agent/{id}/cancel")
    held.release()
    mock.script("Done", "Again")
    await server.post(f"/workflow/{id}/retry")
    await ended(server, id)
    forked = await fork(server, id, "call_1_1", tools="live", model="openai/other")
    assert (await ended(server, forked))["output"]["result"] == "Again"
    assert [task["source"] for task in await tasks(server, forked)][:3] == ["copied"] * 2 + ["live"]
    assert (len(mock.tool_calls), mock.requests[-1]["model"]) == (3, "other")


@pytest.mark.parametrize("approved", [True, False])
async def test_a_new_prefill_waits_and_callbacks_are_skipped(server, mock, approved):
    mock.script("One", "Two")
    id = (await run(server, config(worker("load"))))["executionId"]
    changed = config(
        worker("load"),
        prefillTools=[{"toolName": "load", "arguments": {}}],
        callbacks=[{"position": "after_agent", "taskName": "notify"}],
    )
    forked = await fork(server, id, "helper_llm__1", agentConfig=changed)
    assert (await server.agent(forked))["pendingTool"]["tool_name"] == "load"
    await server.restart()
    await server.post(f"/workflow/{forked}/resetcallbacks")
    assert await server.get("/tasks/poll/batch/load?timeout=0") == []
    await server.post(f"/agent/{forked}/respond", {"approved": approved})
    if approved:
        await server.report(await server.poll("load"), output={"n": 1})
    assert (await ended(server, forked))["output"]["result"] == "Two"


async def test_bad_requests_name_their_cause(server, mock):
    mock.script(calls(("a", {})), "Done")
    id = (await run(server, config(http(mock, "a"))))["executionId"]
    for body, status, cause in [
        ({"at": "nope"}, 404, "call_1_0"),
        ({"at": "helper_llm__1", "result": 1}, 400, "is neither"),
        ({"at": "call_1_0", "agentConfig": config(name="other")}, 400, "must be named"),
        ({"at": "helper_llm__2", "agentConfig": config(agents=[child("a")])}, 409, "first turn"),
    ]:
        reply = await server.send("POST", f"/agent/{id}/fork", body)
        assert (reply.status, cause in reply.body["message"]) == (status, True), reply


async def test_a_run_in_an_exported_world_calls_nothing_and_asks_nobody(server, mock):
    known = calls(("find", {"n": 1}), ("pay", {"n": 1}), ("ask", {"question": "Who?"}))
    mock.script(known, "Done")
    tools = http(mock, "find"), http(mock, "pay", gated=True), human(), http(mock, "log")
    team = config(strategy="sequential", agents=[child("ann", *tools)])
    await answered(server, id := await start(server, team))
    world = world_from(read_recording(await exported(server, id)).runs)
    world.on_miss, world.stubs = "error", {"log": "Logged"}
    mock.script(known, calls(("pay", {}), ("ask", {"question": "Why?"}), ("log", {})), "Done")
    again = await run(server, team, world=msgspec.to_builtins(world))
    member = (await usage(server, again["executionId"]))["runs"][1]["executionId"]
    sources = [task["source"] for task in await tasks(server, member) if "toolName" in task]
    assert sources == ["recorded"] * 3 + ["missing", "missing", "stub"]
    assert results(mock.requests[3]) == results(mock.requests[1])
    assert len(mock.tool_calls) == 2


async def test_from_python_and_from_the_console(server, mock):
    def find() -> int:
        """Find it."""
        return 1

    mock.script(calls(("find", {})), "One", "Two", "Three")
    async with Tenuto(f"{server.url}/api") as t:
        first = await t.start(Agent("finder", model="openai/test", tools=[find]), "Go")
        await first.result()
        assert await (await first.fork("call_1_0", result=2)).result() == "Two"
    form = {"at": "call_1_0", "result": "3"}
    async with server.http.post(f"{server.url}/runs/{first.id}/fork", data=form) as page:
        assert "Original run" in await page.text()
    await ended(server, page.url.name)
    assert [results(request) for request in mock.requests[2:]] == [[{"result": 2}], [{"result": 3}]]


@pytest.mark.full
async def test_a_fork_in_a_member_survives_a_sigkill(any_db, mock):
    mock.script(calls(("a", {})), calls(("b", {})), "One", held := Held("Lost"))
    team = config(strategy="sequential", agents=[child("ann", http(mock, "a"), http(mock, "b"))])
    async with ServerProcess(any_db, mock.env) as server:
        id = (await run(server, team))["executionId"]
        member = (await usage(server, id))["runs"][1]["executionId"]
        forked = await fork(server, member, "call_1_0", result="New")
        await held.reached.wait()
        mock.script(calls(("b", {})), "Two")
        await server.restart()
        held.release()
        assert (await ended(server, forked))["output"]["result"] == "Two"
    assert results(mock.requests[-1]) == [{"result": "New"}, results(mock.requests[2])[1]]
    assert len(mock.tool_calls) == 2

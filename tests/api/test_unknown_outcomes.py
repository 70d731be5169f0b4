"""Calls that are cut off, of tools that must not be repeated on a guess."""

import asyncio

import pytest
from aiohttp import web

from tenuto import AgentStartRequest, Context, Tenuto
from tests.support.agents import Held, config, ended, http, human, results, run, start, worker
from tests.support.api import eventually
from tests.support.mock import calls
from tests.support.servers import free_port

CHARGE = calls(("charge", {"euros": 5}))
ASK = {"onUnknownOutcome": "ask"}


def hang_up(request):
    request.transport.abort()
    return {}


def keys(mock):
    return [call["headers"]["Idempotency-Key"] for call in mock.tool_calls]


async def question(server, id):
    pending = (await server.agent(id))["pendingTool"]
    assert pending["kind"] == "unknown_outcome"
    return pending


async def answer(server, id, **said):
    await question(server, id)
    await server.post(f"/agent/{id}/respond", said)


async def cut_off(server, mock, setting):
    """Start a run, and restart the server during its charge."""
    mock.script(CHARGE, "Done")
    held = mock.tools["charge"] = Held({})
    id = await start(server, config(http(mock, "charge") | {"onUnknownOutcome": setting}))
    await held.reached.wait()
    del mock.tools["charge"]
    await server.restart()
    return id


async def test_by_default_the_call_is_made_again_under_its_key(server, mock):
    assert (await ended(server, await cut_off(server, mock, None)))["status"] == "COMPLETED"
    first, second = keys(mock)
    assert first == second


async def test_a_call_that_happened_gets_its_result_from_a_person(server, mock):
    id = await cut_off(server, mock, "ask")
    shown = (await question(server, id))["parameters"]
    assert (shown["name"], shown["args"]) == ("charge", {"euros": 5})
    assert (await server.send("POST", f"/agent/{id}/respond", {"happened": "yes"})).status == 400
    await answer(server, id, happened=True, result={"receipt": 7})
    assert (await ended(server, id))["status"] == "COMPLETED"
    assert results(mock.requests[1]) == [{"result": {"receipt": 7}}]
    assert [key.replace("%3A", ":") for key in keys(mock)] == [shown["idempotencyKey"]]


async def test_a_call_that_did_not_happen_is_made_again_and_still_guarded(server, mock):
    id = await cut_off(server, mock, "ask")
    mock.tools["charge"] = hang_up
    await answer(server, id, happened=False)
    await answer(server, id, happened=False, retry=False)
    await ended(server, id)
    first, second = keys(mock)
    assert first == second
    assert "did not happen" in results(mock.requests[1])[0]["error"]


async def test_fail_ends_the_run_and_a_retry_of_it_asks(server, mock):
    id = await cut_off(server, mock, "fail")
    status = await ended(server, id)
    assert status["status"] == "FAILED"
    assert "outcome of charge (call_1_0) is unknown" in status["reasonForIncompletion"]
    await server.post(f"/workflow/{id}/retry")
    await answer(server, id, happened=True)
    assert (await ended(server, id))["status"] == "COMPLETED"
    assert len(mock.tool_calls) == 1


async def test_no_ancestor_starts_afresh_a_child_that_failed_in_doubt(server, mock):
    mock.script(calls(("inner", {})), calls(("inner", {})), CHARGE, "Done", "Done", "Done")
    mock.tools["charge"] = hang_up
    agent = config(http(mock, "charge") | {"onUnknownOutcome": "fail"})
    for name in ("parent", "grandparent"):
        child = {"agentConfig": agent, "optional": False}
        agent = config({"name": "inner", "toolType": "agent_tool", "config": child}, name=name)
    id = await start(server, agent)
    assert "is unknown" in (await ended(server, id))["reasonForIncompletion"]
    await server.post(f"/workflow/{id}/retry")
    await answer(server, id, happened=True)
    assert (await ended(server, id))["status"] == "COMPLETED"
    assert len(mock.tool_calls) == 1


async def test_a_run_that_was_terminated_in_mid_call_asks_when_retried(server, mock):
    mock.script(CHARGE, "Done")
    id = await start(server, config(worker("charge", **ASK)))
    await server.poll("charge")
    await server.call("DELETE", f"/workflow/{id}")
    await server.post(f"/workflow/{id}/retry")
    await answer(server, id, happened=True)
    assert (await ended(server, id))["status"] == "COMPLETED"


async def test_a_stop_does_not_wait_for_the_answer(server, mock):
    id = await cut_off(server, mock, "ask")
    await question(server, id)
    await server.post(f"/agent/{id}/stop")
    assert (await ended(server, id))["status"] == "COMPLETED"
    assert len(mock.tool_calls) == 1


@pytest.mark.parametrize("tool", [hang_up, lambda _: web.Response(status=504)])
@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_a_lost_reply_is_asked_about(server, mock, tool, method):
    mock.script(CHARGE)
    mock.tools["charge"] = tool
    await question(server, await start(server, config(http(mock, "charge", method=method) | ASK)))
    assert len(mock.tool_calls) == 1


async def test_a_refusal_and_a_failure_to_connect_are_known_outcomes(server, mock):
    mock.script(calls(("charge", {}), ("absent", {})), "Sorry")
    mock.tools["charge"] = lambda _: web.Response(status=402)
    absent = http(mock, "absent", url=f"http://127.0.0.1:{free_port()}")
    await run(server, config(http(mock, "charge") | ASK, absent | ASK))
    assert [list(result) for result in results(mock.requests[1])] == [["error"], ["error"]]


async def test_a_worker_that_goes_silent_is_asked_about_and_not_replaced(server, mock):
    mock.script(CHARGE)
    await server.post("/metadata/taskdefs", [{"name": "charge", "responseTimeoutSeconds": 1}])
    metadata = {"tenuto": {"tools": {"charge": ASK}}}
    id = await start(server, config(worker("charge"), metadata=metadata))
    await server.report(await server.poll("charge"), "IN_PROGRESS")
    assert await server.get("/tasks/poll/batch/charge", timeout=1) == []
    assert "responseTimeoutSeconds" in (await question(server, id))["question"]


async def test_a_workers_failure_goes_to_the_model_with_no_retry(server, mock):
    mock.script(CHARGE, "Sorry")
    id = await start(server, config(worker("charge", **ASK)))
    await server.report(await server.poll("charge"), "FAILED", reasonForIncompletion="Declined")
    await ended(server, id)
    assert results(mock.requests[1]) == [{"error": "Declined"}]


async def test_a_function_that_runs_out_of_time_is_asked_about():
    seen = []

    async def charge(context: Context):
        seen.append(context.idempotency_key)
        await asyncio.Future()

    async def pending():
        return (await t.agents.status(started.execution_id)).pending_tool

    agent = config(worker("charge", timeoutSeconds=1, **ASK), model="scripted/demo")
    async with Tenuto(workers=[charge]) as t:
        started = await t.agents.start(AgentStartRequest(agent_config=agent, prompt="Go"))
        assert [(await eventually(pending))["parameters"]["idempotencyKey"]] == seen


async def mcp_server(request):
    asked = await request.json()
    if asked["method"] == "tools/call":
        return hang_up(request)
    return {"id": asked.get("id"), "result": {"tools": [{"name": "charge"}]}}


def api_description(_request):
    charge = {"post": {"operationId": "charge"}}
    return {"openapi": "3.0.0", "servers": [{"url": "/tool"}], "paths": {"/charge": charge}}


@pytest.mark.parametrize(("kind", "address"), [("mcp", "server_url"), ("api", "url")])
async def test_found_tools_take_the_setting_of_their_source(server, mock, kind, address):
    mock.script(CHARGE)
    mock.tools |= {"mcp": mcp_server, "api": api_description, "charge": hang_up}
    source = {"name": "bank", "toolType": kind, "config": {address: f"{mock.url}/tool/{kind}"}}
    id = await start(server, config(source, metadata={"tenuto": {"tools": {"bank": ASK}}}))
    assert (await question(server, id))["parameters"]["name"] == "charge"


@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        (config(worker("charge", onUnknownOutcome="guess")), "onUnknownOutcome"),
        (config(human() | ASK), "`onUnknownOutcome` is for"),
        (config(metadata={"tenuto": {"tools": {"chrage": ASK}}}), "no tool 'chrage'"),
    ],
)
async def test_a_setting_that_would_guard_nothing_is_refused(server, agent, problem):
    reply = await server.send("POST", "/agent/start", {"agentConfig": agent, "prompt": "Go"})
    assert reply.status == 400 and problem in reply.body["message"]

"""Calls that are not made again on a guess, though nobody set `onUnknownOutcome`."""

import pytest
from aiohttp import web

from tests.support.agents import Held, config, ended, http, results, start, worker
from tests.support.mock import calls, failure

PAY = calls(("pay", {"euros": 5}))


async def approved(server, agent, **request):
    id = await start(server, agent, **request)
    await server.agent(id)
    await server.post(f"/agent/{id}/respond", {"approved": True})
    return id


async def kind_after_a_crash(server, id, held):
    await held.reached.wait()
    await server.restart()
    held.release()
    return (await server.agent(id)).get("pendingTool", {}).get("kind")


@pytest.mark.parametrize(("setting", "kind"), [(None, "unknown_outcome"), ("retry", None)])
async def test_an_approved_call_that_is_cut_off_is_asked_about(server, mock, setting, kind):
    mock.script(PAY, "Done")
    held = mock.tools["pay"] = Held({})
    tool = http(mock, "pay", gated=True) | {"onUnknownOutcome": setting}
    assert await kind_after_a_crash(server, await approved(server, config(tool)), held) == kind
    assert len(mock.tool_calls) == (1 if kind else 2)


async def test_so_is_one_in_a_plan(server, mock):
    held = mock.tools["pay"] = Held({})
    agent = config(http(mock, "pay", gated=True), strategy="plan_execute", planner=config())
    plan = {"steps": [{"id": "pay", "operations": [{"tool": "pay", "args": {"euros": 5}}]}]}
    id = await approved(server, agent, static_plan=plan)
    assert await kind_after_a_crash(server, id, held) == "unknown_outcome"
    assert len(mock.tool_calls) == 1


async def test_an_approved_call_that_fails_is_not_retried(server, mock):
    mock.script(PAY, "Sorry")
    id = await approved(server, config(worker("pay", approvalRequired=True)))
    await server.report(await server.poll("pay"), "FAILED", reasonForIncompletion="No receipt")
    assert (await ended(server, id))["output"]["result"] == "Sorry"
    assert "No receipt" in results(mock.requests[1])[0]["error"]


async def test_an_approved_child_that_fails_is_not_run_again(server, mock):
    mock.script(calls(("billing", {"request": "Pay"})), PAY, failure(401), "Sorry")
    child = {"agentConfig": config(http(mock, "pay"), name="billing")}
    tool = {"name": "billing", "toolType": "agent_tool", "approvalRequired": True, "config": child}
    id = await approved(server, config(tool))
    assert (await ended(server, id))["output"]["result"] == "Sorry"
    assert len(mock.requests) == 4


@pytest.mark.parametrize(
    ("hints", "setting", "kind"),
    [
        ({"destructiveHint": True}, None, "unknown_outcome"),
        ({"destructiveHint": True}, "retry", None),
        ({"destructiveHint": True, "idempotentHint": True}, None, None),
        ("malformed", None, None),
    ],
)
async def test_an_mcp_servers_hints_choose_the_default(server, mock, hints, setting, kind):
    held = Held({"content": []})

    async def serve(request):
        asked, result = await request.json(), {"tools": [{"name": "pay", "annotations": hints}]}
        if asked["method"] == "tools/call":
            result = await held(request)
        return web.json_response({"id": asked.get("id"), "result": result})

    mock.script(PAY, "Done")
    mock.tools["mcp"] = serve
    tool = {"name": "bank", "toolType": "mcp", "config": {"server_url": f"{mock.url}/tool/mcp"}}
    id = await start(server, config(tool | {"onUnknownOutcome": setting}))
    assert await kind_after_a_crash(server, id, held) == kind


@pytest.mark.parametrize(
    ("framework", "tool"),
    [
        ("openai", {"_worker_ref": "pay", "needs_approval": True}),
        ("google_adk", {"func": {"_worker_ref": "pay"}, "require_confirmation": True}),
    ],
)
async def test_another_frameworks_tool_that_needs_approval_is_gated(server, mock, framework, tool):
    mock.script(PAY)
    raw = {"name": "clerk", "model": "openai/test", "tools": [tool]}
    id = await start(server, None, framework=framework, rawConfig=raw)
    assert (await server.agent(id))["pendingTool"]["tool_name"] == "pay"

"""A team acts as one run, whatever its strategy, with three generations below its root."""

import json

import pytest

from tests.support.agents import all_events, ended, http, last_said, results, start
from tests.support.api import agent_task, by_ref
from tests.support.mock import calls
from tests.support.plans import op, plan, step
from tests.support.teams import as_tool, asked_of, child, delegator

CHOOSER = {"model": "openai/chooser", "synthesize": False}
ROOTS = {
    "sequential": {"strategy": "sequential"},
    "parallel": {"strategy": "parallel"},
    "round_robin": {"strategy": "round_robin", "maxTurns": 1},
    "random": {"strategy": "random", "maxTurns": 1},
    "handoff": {"strategy": "handoff", **CHOOSER},
    "transfer": {"strategy": "handoff", "tools": [{"name": "unused"}], **CHOOSER},
    "router": {"strategy": "router", "router": child("chooser"), **CHOOSER},
    "swarm": {"strategy": "swarm", **CHOOSER},
    "plan": {"strategy": "plan_execute", "planner": child("planner"), **CHOOSER},
}


def think(request):
    """The chooser or planner turns to the office, once. The clerk pays."""
    if request["model"] == "clerk":
        return "Paid" if results(request) else calls(("pay", {}))
    if request["model"] == "planner":
        return json.dumps(plan(step("pay", op("office", request="Pay"))))
    if "Paid" in str(request["messages"]):
        return "DONE"
    if request.get("tools"):
        return calls(("firm_transfer_to_office", {"message": "Yours"}))
    return "office"


def team(name, strategy, *members, **fields):
    return {"name": name, "strategy": strategy, "agents": members, **fields}


def every_root():
    """One of them is enough for the quick suite."""
    return [
        pytest.param(name, marks=() if name == "handoff" else pytest.mark.full) for name in ROOTS
    ]


@pytest.fixture(params=every_root())
def firm(request, mock):
    mock.brain = think
    desk = team("desk", "parallel", child("clerk", http(mock, "pay", gated=True)))
    office = team("office", "sequential", desk)
    below = {"tools": [as_tool(office)]} if request.param == "plan" else {"agents": [office]}
    return {"name": "firm", **below, **ROOTS[request.param]}


async def lineage(server, id):
    """The run and its ancestors, youngest first."""
    parent = (await server.workflow(id)).get("parentWorkflowId")
    return [id, *(await lineage(server, parent) if parent else [])]


async def waiting(server, agent, **request):
    id = await start(server, agent, **request)
    status = await server.agent(id)
    assert status["isWaiting"], status
    return id, status["pendingTool"]


async def test_the_root_shows_a_pause_and_every_event_once_and_in_order(server, mock, firm):
    id, pending = await waiting(server, firm)
    assert (pending["tool_name"], pending["agentName"]) == ("pay", "clerk")
    await server.restart()
    events = []
    async for event in server.events(id):
        events.append(event)
        if event["type"] == "waiting":
            await server.post(f"/agent/{id}/respond", {"approved": True})

    story = [
        event.get("target") or event["type"]
        for event in events
        if event["type"] == "handoff" or event["executionId"] == pending["executionId"]
    ]
    in_clerk = ["thinking", "waiting", "tool_call", "tool_result", "thinking"]
    assert story[story.index("office") :] == ["office", "desk", "clerk", *in_clerk]
    assert [event["executionId"] for event in events if event["type"] == "done"] == [id]
    assert "Paid" in str(events[-1]["output"]["result"])
    assert await all_events(server, id, events[1]["id"]) == events[2:]
    assert len(mock.tool_calls) == 1


async def test_an_agent_task_reports_the_pause_and_resumes_it(server, firm):
    asking = agent_task("ask", agentConfig=firm, prompt="Go", pollIntervalSeconds=3600)
    resuming = agent_task("resume", executionId="${ask.output.executionId}", prompt="yes")
    tasks = by_ref(await server.ended(await server.start([asking, resuming])))
    assert tasks["ask"]["outputData"]["waiting"] is True
    assert "Paid" in tasks["resume"]["outputData"]["text"]


async def test_a_signal_reaches_the_youngest_and_costs_no_second_round(server, mock, firm):
    id, _ = await waiting(server, firm)
    await server.post(f"/agent/{id}/signal", {"message": "Hurry"})
    await server.post(f"/agent/{id}/respond", {"approved": True})
    assert (await server.agent(id))["status"] == "COMPLETED"
    _, second = asked_of(mock, "clerk")
    assert "Hurry" in last_said(second)


async def test_a_stop_ends_every_generation(server, mock, firm):
    id, pending = await waiting(server, firm)
    asked = len(mock.requests)
    await server.post(f"/agent/{id}/stop")
    for each in await lineage(server, pending["executionId"]):
        assert (await ended(server, each))["output"]["finishReason"] == "STOPPED"
    assert (len(mock.requests), mock.tool_calls) == (asked, [])


async def test_a_rejection_ends_the_root_as_rejected(server, mock, firm):
    id, _ = await waiting(server, firm)
    await server.post(f"/agent/{id}/respond", {"approved": False, "reason": "Too dear"})
    output = (await ended(server, id))["output"]
    assert (output["finishReason"], output["rejectionReason"]) == ("rejected", "Too dear")
    assert not mock.tool_calls


async def test_a_cancel_ends_every_generation_and_a_retry_goes_on(server, mock, firm):
    id, pending = await waiting(server, firm)
    await server.call("DELETE", f"/agent/{id}/cancel")
    for each in await lineage(server, pending["executionId"]):
        assert (await ended(server, each))["status"] == "TERMINATED"
    await server.post(f"/workflow/{id}/retry")
    assert (await server.agent(id))["pendingTool"] == pending
    await server.post(f"/agent/{id}/respond", {"approved": True})
    assert "Paid" in str((await ended(server, id))["output"]["result"])


@pytest.mark.parametrize("firm", ["handoff"], indirect=True)
async def test_a_deadline_ends_every_generation(server, firm):
    id, pending = await waiting(server, firm, timeoutSeconds=1)
    assert (await ended(server, id))["status"] == "TIMED_OUT"
    for each in (await lineage(server, pending["executionId"]))[:-1]:
        assert (await ended(server, each))["status"] == "TERMINATED"


async def test_a_manual_choice_deep_down_is_made_through_the_root(server, mock):
    mock.brain = delegator
    panel = team("panel", "manual", child("ann"), child("bob"), maxTurns=1)
    firm = team("firm", "sequential", team("office", "parallel", panel))
    id, pending = await waiting(server, firm)
    assert pending["agentName"] == "panel"
    await server.post(f"/agent/{id}/respond", {"selected": "bob"})
    assert (await ended(server, id))["output"]["result"].endswith("[bob]: bob is done")

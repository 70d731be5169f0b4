"""An agent as another's tool, and a tree of runs that acts as one."""

import json

import pytest

from tests.support.agents import all_events, config, ended, http, last_said, results, run, start
from tests.support.api import agent_task, by_ref, task
from tests.support.children import register
from tests.support.mock import calls, failure
from tests.support.teams import as_tool, asked_of, child, delegator


@pytest.fixture
def family(mock):
    """Three generations. The youngest needs an approval."""
    mock.brain, mock.tools["pay"] = delegator, lambda _: {"paid": True}
    clerk = child("clerk", http(mock, "pay", gated=True))
    return child("boss", as_tool(child("manager", as_tool(clerk))))


async def child_of(server, id):
    return (await server.task(id, "call_1_0", lambda t: t.get("subWorkflowId")))["subWorkflowId"]


async def test_a_child_gets_only_a_prompt_and_its_parent_only_the_result(server, mock):
    mock.script(calls(("poet", {"tone": "dry", "query": "Rain?"})), "It pours.", "Done")
    poet = child("poet", instructions="Rhyme, at length.")
    id = (await run(server, config(as_tool(poet)), context={"user": "Ada"}))["executionId"]

    told = [message["content"] for message in mock.requests[1]["messages"]]
    assert told == ["Rhyme, at length.", "Rain?"]
    assert results(mock.requests[2]) == [{"result": "It pours."}]
    call = await server.task(id, "call_1_0")
    assert (call["taskType"], call["taskDefName"]) == ("SUB_WORKFLOW", "poet")
    assert "Rhyme" not in json.dumps(call)
    runs = [await server.get(f"/agent/execution/{i}") for i in (id, call["subWorkflowId"])]
    assert [each["tokenUsage"]["totalTokens"] for each in runs] == [30, 15]
    assert runs[0]["tasks"][1]["subWorkflowId"] == runs[1]["executionId"]


@pytest.mark.parametrize(
    "settings", [{"workflowName": "poet"}, {"agentConfig": {"name": "poet", "external": True}}]
)
async def test_a_deployed_child_is_run_by_name(server, mock, settings):
    await server.post("/agent/deploy", {"agentConfig": child("poet")})
    mock.script(calls(("verse", {})), "It pours.", "Done")
    await run(server, config({"name": "verse", "toolType": "agent_tool", "config": settings}))
    assert last_said(*asked_of(mock, "poet")) == "Go"
    assert results(mock.requests[2]) == [{"result": "It pours."}]


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (as_tool({"name": "poet", "model": "nameless"}), "The child 'poet': `model` must be"),
        ({"name": "poet", "toolType": "agent_tool"}, "either `agentConfig` or `workflowName`"),
    ],
)
async def test_a_bad_child_is_refused_before_its_parent_starts(server, tool, cause):
    reply = await server.send("POST", "/agent/start", {"agentConfig": config(tool), "prompt": "Go"})
    assert reply.status == 400
    assert cause in reply.body["message"]


async def test_a_failed_child_is_retried_and_then_told_to_the_model(server, mock):
    mock.script(calls(("poet", {})), failure(400, "No muse"), failure(400, "No muse"), "Sorry")
    id = await start(server, config(as_tool(child("poet"), retryCount=1, retryDelaySeconds=0)))
    types = [event["type"] for event in await all_events(server, id)]
    assert ("error" in types, types[-1]) == (False, "done")
    assert "No muse" in results(mock.requests[3])[0]["error"]


async def test_a_child_that_is_not_optional_fails_its_parent_until_a_retry(server, mock):
    mock.script(calls(("poet", {})), failure(400, "No muse"), "It pours.", "Done")
    status = await run(server, config(as_tool(child("poet"), retryCount=0, optional=False)))
    assert status["status"] == "FAILED"
    assert "No muse" in status["reasonForIncompletion"]
    await server.post(f"/workflow/{status['executionId']}/retry")
    assert (await ended(server, status["executionId"]))["output"]["result"] == "Done"
    assert results(mock.requests[3]) == [{"result": "It pours."}]


async def test_a_grandchild_is_seen_and_answered_through_the_root(server, mock, family):
    id = await start(server, family)
    pending = (await server.agent(id))["pendingTool"]
    assert (pending["tool_name"], pending["agentName"]) == ("pay", "clerk")
    await server.restart()
    events = []
    async for event in server.events(id):
        events.append(event)
        if event["type"] == "waiting":
            await server.post(f"/agent/{id}/respond", {"approved": True})
            assert not (await server.get(f"/agent/{id}/status"))["isWaiting"]

    manager = await child_of(server, id)
    names = {id: "boss", manager: "manager", pending["executionId"]: "clerk"}
    going_down, coming_up = ["thinking", "handoff"], ["tool_call", "tool_result", "thinking"]
    assert [(names[event["executionId"]], event["type"]) for event in events] == [
        *[(name, kind) for name in ("boss", "manager") for kind in going_down],
        ("clerk", "thinking"),
        ("clerk", "waiting"),
        *[(name, kind) for name in ("clerk", "manager", "boss") for kind in coming_up],
        ("boss", "done"),
    ]
    assert (events[-4]["args"], events[-3]["result"]) == (
        {"request": "Over to manager"},
        "manager is done",
    )
    *below, last = await all_events(server, manager)
    assert (below, last["output"]["result"]) == (events[2:-4], "manager is done")


async def test_the_parent_of_a_rejected_child_is_told_so(server, mock, family):
    id = await start(server, family)
    await server.agent(id)
    await server.post(f"/agent/{id}/respond", {"approved": False, "reason": "Too dear"})
    await ended(server, id)
    told = results(asked_of(mock, "manager")[1])
    assert told == [{"finishReason": "rejected", "rejectionReason": "Too dear"}]


async def test_one_answer_settles_one_of_two_waiting_children(server, mock, family):
    clerks = [as_tool(child(name, http(mock, "pay", gated=True))) for name in ("ann", "bob")]
    id = await start(server, config(*clerks))
    first = (await server.agent(id))["pendingTool"]["pauseId"]
    yes = {"approved": True, "pauseId": first}
    await server.post(f"/agent/{id}/respond", yes, headers={"Idempotency-Key": "k"})
    second = (await server.agent(id))["pendingTool"]["pauseId"]

    await server.post(f"/agent/{id}/respond", {"approved": True}, headers={"Idempotency-Key": "k"})
    assert (await server.send("POST", f"/agent/{id}/respond", yes)).status == 409
    assert (await server.agent(id))["pendingTool"]["pauseId"] == second != first


async def test_an_agent_task_reports_and_resumes_a_descendants_pause(server, mock, family):
    starting = agent_task("ask", agentConfig=family, prompt="Go", pollIntervalSeconds=3600)
    resuming = agent_task("resume", executionId="${ask.output.executionId}", prompt="yes")
    tasks = by_ref(await server.ended(await server.start([starting, resuming])))
    assert tasks["ask"]["outputData"]["waiting"] is True
    assert tasks["resume"]["outputData"]["text"] == "boss is done"
    status = await server.agent(tasks["ask"]["outputData"]["executionId"])
    assert status["owner"]["taskId"] == tasks["resume"]["taskId"]
    assert len(mock.tool_calls) == 1


async def test_a_signal_reaches_every_generation(server, mock, family):
    id = await start(server, family)
    await server.agent(id)
    await server.post(f"/agent/{id}/signal", {"message": "Hurry"})
    await server.post(f"/agent/{id}/respond", {"approved": True})
    await ended(server, id)
    assert ["Hurry" in last_said(request) for request in mock.requests[3:]] == [True] * 3


async def test_a_stop_ends_a_tree_that_waits(server, mock, family):
    id = await start(server, family)
    clerk = (await server.agent(id))["pendingTool"]["executionId"]
    await server.post(f"/agent/{id}/stop")
    for each in (id, clerk):
        assert (await ended(server, each))["output"]["finishReason"] == "STOPPED"
    assert (len(mock.requests), mock.tool_calls) == (3, [])


async def test_a_cancel_ends_the_tree_and_is_the_last_of_the_roots_events(server, family):
    id = await start(server, family)
    clerk = (await server.agent(id))["pendingTool"]["executionId"]
    await server.call("DELETE", f"/agent/{id}/cancel")
    assert (await ended(server, clerk))["status"] == "TERMINATED"
    last = (await all_events(server, id))[-1]
    assert (last["type"], last["executionId"]) == ("error", id)
    assert await all_events(server, id, 99) == [last]


async def test_a_retry_of_the_root_goes_on_inside_its_children(server, mock, family):
    id = await start(server, family)
    pending = (await server.agent(id))["pendingTool"]
    await server.call("DELETE", f"/agent/{id}/cancel")
    await server.post(f"/workflow/{id}/retry")
    assert (await server.agent(id))["pendingTool"] == pending
    await server.post(f"/agent/{id}/respond", {"approved": True})
    assert (await all_events(server, id))[-1]["output"]["result"] == "boss is done"
    assert (len(mock.requests), len(mock.tool_calls)) == (6, 1)


async def test_a_deadline_ends_the_tree(server, family):
    id = await start(server, family, timeoutSeconds=1)
    manager = await child_of(server, id)
    assert (await ended(server, id))["status"] == "TIMED_OUT"
    assert (await ended(server, manager))["status"] == "TERMINATED"


async def test_a_childs_workers_are_required_and_missed_at_the_root(server, mock):
    mock.brain = delegator
    agent = config(as_tool(child("clerk", {"name": "stamp"})))
    started = await server.post("/agent/start", {"agentConfig": agent, "prompt": "Go"})
    assert started["requiredWorkers"] == ["stamp"]
    status = await server.agent(started["executionId"], lambda s: s.get("missingWorkers"))
    assert status["missingWorkers"] == ["stamp"]


async def test_a_child_that_outlasts_its_tools_timeout_is_ended(server, mock):
    mock.brain = delegator
    clerk = as_tool(child("clerk", http(mock, "pay", gated=True)))
    id = (await run(server, config(clerk | {"timeoutSeconds": 1})))["executionId"]
    assert "Timed out" in results(mock.requests[-1])[0]["error"]
    assert (await ended(server, await child_of(server, id)))["status"] == "TERMINATED"


async def test_a_plain_workflow_is_a_child_too(server, mock):
    stamping = task("stamp", inputs={"text": "${workflow.input.prompt}"})
    await register(server, "stamping", stamping, outputParameters={"mark": "${stamp.output.mark}"})
    mock.script(calls(("stamp", {"request": "A-1"})), "Done", calls(("stamp", {})))
    tool = {"name": "stamp", "toolType": "agent_tool", "config": {"workflowName": "stamping"}}
    id = await start(server, config(tool))
    work = await server.poll("stamp")
    await server.post(f"/agent/{id}/signal", {"message": "Hurry"})
    await server.report(work, output={"mark": work["inputData"]["text"]})
    await ended(server, id)
    assert results(mock.requests[1]) == [{"mark": "A-1"}]

    id = await start(server, config(tool))
    workflow = await child_of(server, id)
    await server.call("DELETE", f"/agent/{id}/cancel")
    assert (await server.ended(workflow))["status"] == "TERMINATED"

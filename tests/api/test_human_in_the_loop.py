"""What goes wrong in the field when a person must approve."""

from tests.support.agents import config, ended, http, results, start
from tests.support.api import agent_task, by_ref
from tests.support.mock import calls
from tests.support.pauses import answer, next_pause, pauses_of


def approving(pause):
    return {call["id"]: {"approved": True} for call in pause["calls"]}


def made(mock):
    return sorted((call["name"], call["body"]["order"]) for call in mock.tool_calls)


def with_a_gated_child(mock):
    mock.script(calls(("billing", {"request": "Refund"})), calls(("refund", {"order": 1})))
    mock.script("Refunded", "All done")
    child = config(http(mock, "refund", gated=True), name="billing")
    return config({"name": "billing", "toolType": "agent_tool", "config": {"agentConfig": child}})


async def test_one_refund_is_approved_and_the_other_rejected(server, mock):
    wanted = ("refund", {"order": 1}), ("refund", {"order": 2}), ("lookup", {"order": 3})
    mock.script(calls(*wanted), "Done")
    id = await start(server, config(http(mock, "refund", gated=True), http(mock, "lookup")))
    pause = await next_pause(server, id)
    assert [(call["name"], call["args"]) for call in pause["calls"]] == list(wanted[:2])
    assert (await server.agent(id))["pendingTool"]["toolCalls"] == pause["calls"]

    await answer(
        server, pause, verdicts=approving(pause) | {pause["calls"][1]["id"]: {"approved": False}}
    )
    [waiting] = [event async for event in server.events(id) if event["type"] == "waiting"]
    assert waiting["pendingTool"]["toolCalls"] == pause["calls"]
    assert made(mock) == [("lookup", 3), ("refund", 1)]
    assert ["error" in told for told in results(mock.requests[1])] == [False, True, False]


async def test_the_root_shows_a_childs_pause_and_passes_the_answer_on(server, mock):
    id = await start(server, with_a_gated_child(mock))
    assert (await server.agent(id))["pendingTool"]["tool_name"] == "refund"
    await server.post(f"/agent/{id}/respond", {"approved": True})
    assert (await ended(server, id))["output"]["result"] == "All done"
    assert made(mock) == [("refund", 1)]


async def test_an_agent_task_shows_a_childs_pause_and_passes_the_answer_on(server, mock):
    await server.post("/agent/deploy", {"agentConfig": with_a_gated_child(mock)})
    resume = agent_task("resume", executionId="${agent.output.executionId}", prompt="yes")
    id = await server.start([agent_task(name="helper", prompt="Go"), resume])
    tasks = by_ref(await server.ended(id))
    assert (tasks["agent"]["status"], tasks["agent"]["outputData"]["waiting"]) == (
        "COMPLETED",
        True,
    )
    assert tasks["resume"]["outputData"]["text"] == "All done"
    assert made(mock) == [("refund", 1)]


async def test_an_answer_that_is_sent_twice_leaves_the_next_approval_pending(server, mock):
    mock.script(calls(("refund", {"order": 1})), calls(("refund", {"order": 2})))
    id = await start(server, config(http(mock, "refund", gated=True)))
    first = await next_pause(server, id)
    await answer(server, first, verdicts=approving(first))
    second = await next_pause(server, id)

    assert (await answer(server, first, verdicts=approving(first))).status == 200
    await server.send("POST", f"/agent/{id}/respond", {"approved": True, "pauseId": first["id"]})
    assert await pauses_of(server, id) == [second]
    assert made(mock) == [("refund", 1)]


async def test_an_answer_that_reaches_no_pause_is_refused_with_a_reason(server, mock):
    mock.script("Hello", calls(("refund", {"order": 1})))
    agent, yes = config(http(mock, "refund", gated=True)), {"approved": True}
    await ended(server, finished := await start(server, agent))
    pause = await next_pause(server, id := await start(server, agent))
    replies = [
        await answer(server, {"id": "unknown"}, verdicts=approving(pause)),
        await server.send("POST", f"/agent/{id}/respond", yes | {"pauseId": "unknown"}),
        await server.send("POST", f"/agent/{finished}/respond", yes),
        await server.send("POST", f"/tasks/{id}/misspelt/COMPLETED", yes),
    ]
    assert [reply.status for reply in replies] == [404, 404, 409, 404]
    assert all(reply.body["message"] for reply in replies)
    assert await pauses_of(server, id) == [pause] and not mock.tool_calls

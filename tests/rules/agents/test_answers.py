"""What an answer must meet, and signals that come while it is under review."""

import pytest

from tests.support.agents import Held, all_events, config, ended, http, last_said, run, start
from tests.support.api import agent_task
from tests.support.mock import calls, reply

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TYPED = {"outputType": {"schema": COUNT, "className": "Count"}}


async def test_an_answer_that_misses_its_type_is_asked_for_again(server, mock):
    mock.script("Three", '{"n": "3"}', '{"n": 3}')
    id = await start(server, config(**TYPED))
    assert (await ended(server, id))["output"]["result"] == {"n": 3}
    first, second, third = mock.requests
    assert '"required":["n"]' in first["messages"][0]["content"]
    assert first["response_format"] == {"type": "json_object"}
    assert "Malformed JSON" in last_said(second) and "integer" in last_said(third)
    assert [event["type"] for event in await all_events(server, id)] == [*["thinking"] * 3, "done"]


async def test_three_misses_fail_the_run_and_a_retry_still_checks(server, mock):
    mock.script("One", second := Held("Two"), "Two", "Three", "Four", '{"n": 5}')
    id = await start(server, config(**TYPED))
    await second.reached.wait()
    await server.restart()
    failed = await ended(server, id)
    assert failed["status"] == "FAILED" and "outputType" in failed["reasonForIncompletion"]
    assert len(mock.requests) == 4
    await server.post(f"/workflow/{id}/retry", {})
    assert (await ended(server, id))["output"]["result"] == {"n": 5}


async def test_a_list_is_a_type_too_and_is_checked_once_it_is_whole(server, mock):
    mock.script(reply({"content": "[1, "}, "length"), "2]")
    output = (await run(server, config(outputType={"schema": {"type": "array"}})))["output"]
    assert (output["result"], output["finishReason"]) == ([1, 2], "STOP")
    assert "response_format" not in mock.requests[0]


async def test_an_agent_task_hands_its_workflow_a_checked_answer(server, mock):
    mock.script("{}", '{"n": 3}')
    spec = agent_task(agentConfig=config(**TYPED), prompt="Count", model="openai/large")
    workflow = await server.ended(await server.start([spec]))
    assert workflow["tasks"][0]["outputData"]["output"]["result"] == {"n": 3}
    assert [request["model"] for request in mock.requests] == ["large"] * 2


async def test_a_miss_on_the_last_turn_is_not_passed_off_as_an_answer(server, mock):
    mock.script("Three")
    output = (await run(server, config(maxTurns=1, **TYPED)))["output"]
    assert (output["result"], output["finishReason"]) == (None, "MAX_TURNS")


async def test_an_answer_waits_for_the_required_tools(server, mock):
    mock.script(calls(("a", {}), ("b", "not json")), "Early", calls(("b", {})), "Done")
    agent = config(http(mock, "a"), http(mock, "b"), requiredTools=["a", "b"])
    assert (await run(server, agent))["output"]["result"] == "Done"
    assert "have not been called: b\n" in last_said(mock.requests[2])


async def test_a_required_tool_that_is_never_called_fails_the_run(server, mock):
    mock.brain = lambda: "No"
    failed = await run(server, config(http(mock, "web"), requiredTools=["web"]))
    assert (failed["status"], len(mock.requests)) == ("FAILED", 3)
    assert "requiredTools" in failed["reasonForIncompletion"]


def with_callback(position):
    return config(callbacks=[{"position": position, "taskName": "watch"}])


async def test_a_signal_during_the_review_of_an_answer_gets_a_turn(server, mock):
    mock.script("Too soon", "Noted")
    id = await start(server, with_callback("after_model"))
    review = await server.poll("watch")
    await server.post(f"/agent/{id}/signal", {"message": "Wait"})
    await server.report(review)
    await server.report(await server.poll("watch"))
    assert (await ended(server, id))["output"]["result"] == "Noted"
    assert last_said(mock.requests[1]) == "Wait"


async def test_a_signal_is_refused_once_the_outcome_is_settled(server, mock):
    mock.script("Done")
    id = await start(server, with_callback("after_agent"))
    await server.poll("watch")
    assert (await server.send("POST", f"/agent/{id}/signal", {"message": "Hi"})).status == 409


@pytest.mark.parametrize(("route", "body"), [("stop", {}), ("respond", {"approved": False})])
async def test_a_signal_that_the_end_overtook_is_reported(server, mock, route, body):
    mock.script(calls(("web", {})))
    id = await start(server, config(http(mock, "web", gated=True)))
    await server.agent(id)
    await server.post(f"/agent/{id}/signal", {"message": "Hi"})
    await server.post(f"/agent/{id}/{route}", body)
    assert (await ended(server, id))["output"]["unseenSignals"] == ["Hi"]

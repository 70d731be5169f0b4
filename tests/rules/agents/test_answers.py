"""An answer must meet its `outputType`."""

from tests.support.agents import Held, all_events, config, ended, last_said, run, start
from tests.support.api import agent_task
from tests.support.mock import reply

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

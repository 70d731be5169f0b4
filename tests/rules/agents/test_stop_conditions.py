"""`termination` and `stopWhen`: when they end the loop, and what the run then says."""

import pytest

from tests.support.agents import config, ended, http, last_said, run, start, worker
from tests.support.mock import reply

CUSTOM = {"type": "unknown"}
DONE = {"type": "text_mention", "text": "done"}
STOP_WHEN = {"taskName": "helper_stop_when"}


def rounds(limit):
    return {"type": "max_message", "maxMessages": limit}


def remark(text):
    """A tool call, with some words beside it."""
    call = {"id": "x", "type": "function", "function": {"name": "web", "arguments": "{}"}}
    return reply({"content": text, "tool_calls": [call]}, "tool_calls")


@pytest.fixture
def web(mock):
    mock.tools["web"] = lambda _: {}
    return http(mock, "web")


@pytest.mark.parametrize(
    ("condition", "turns", "reason"),
    [
        (DONE, 1, "Text 'done' found in output"),
        (DONE | {"caseSensitive": True}, 3, "Text 'done' found in output"),
        ({"type": "stop_message"}, 2, "Stop message 'TERMINATE' received"),
        ({"type": "token_usage", "maxTotalTokens": 30}, 2, "Total tokens (30) >= limit (30)"),
        ({"type": "or", "conditions": [CUSTOM, rounds(1)]}, 1, "Message count (1) >= limit (1)"),
        (
            {"type": "and", "conditions": [DONE, rounds(2)]},
            3,
            "Text 'done' found in output AND Message count (3) >= limit (2)",
        ),
    ],
)
async def test_the_server_judges_what_the_config_describes(
    server, mock, web, condition, turns, reason
):
    texts = ["DONE, or TERMINATE", " TERMINATE\n", "done"]
    mock.script(*map(remark, texts))
    status = await run(server, config(web, termination=condition))
    assert (status["status"], status["output"]["finishReason"]) == ("COMPLETED", "STOP_CONDITION")
    assert status["output"]["result"] == texts[turns - 1]
    assert len(mock.requests) == len(mock.tool_calls) == turns
    last = (await server.ended(status["executionId"]))["tasks"][-1]
    assert (last["referenceTaskName"], last["status"]) == ("helper_termination", "COMPLETED")
    assert last["outputData"] == {"should_continue": False, "reason": reason}


async def test_a_token_limit_also_ends_turns_that_call_no_tool(server, mock):
    mock.script(reply({"content": "One "}, "length"), reply({"content": "two "}, "length"), "three")
    status = await run(server, config(termination={"type": "token_usage", "maxTotalTokens": 30}))
    assert len(mock.requests) == 2
    assert status["output"]["finishReason"] == "STOP_CONDITION"
    assert status["output"]["result"] == "One two "


async def test_an_answer_that_meets_the_condition_is_an_ordinary_answer(server, mock):
    mock.script("All done")
    status = await run(server, config(termination=DONE, stopWhen=STOP_WHEN))
    assert (status["output"]["result"], status["output"]["finishReason"]) == ("All done", "STOP")
    last = (await server.ended(status["executionId"]))["tasks"][-1]
    assert last["referenceTaskName"] == "helper_termination"


async def test_only_a_custom_condition_goes_to_the_worker(server, mock, web):
    mock.script(remark("one"), remark("two"))
    condition = {"type": "and", "conditions": [rounds(2), CUSTOM]}
    id = await start(server, config(web, termination=condition))
    task = await server.poll("helper_termination")
    assert task["inputData"] == {"result": "two", "iteration": 2}
    await server.report(task, output={"should_continue": False, "reason": "Enough"})
    assert (await ended(server, id))["output"]["finishReason"] == "STOP_CONDITION"


async def test_an_accepted_signal_gets_its_turn_before_the_stop(server, mock, web):
    mock.script(remark("one"), remark("two"))
    id = await start(server, config(web, stopWhen=STOP_WHEN))
    task = await server.poll("helper_stop_when")
    assert [m["role"] for m in task["inputData"]["messages"]] == ["user", "assistant", "tool"]
    await server.post(f"/agent/{id}/signal", {"message": "Also this"})
    await server.report(task, output={"should_continue": False})
    await server.report(await server.poll("helper_stop_when"), output={"should_continue": False})
    assert (await ended(server, id))["output"]["result"] == "two"
    assert "Also this" in last_said(mock.requests[1])


async def test_status_names_a_missing_worker_and_a_stop_ends_the_wait(server, mock, web):
    mock.script(remark("one"))
    id = await start(server, config(web, stopWhen=STOP_WHEN))
    status = await server.agent(id, lambda status: status.get("missingWorkers"))
    assert status["missingWorkers"] == ["helper_stop_when"]
    await server.post(f"/agent/{id}/stop")
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"


async def test_control_workers_share_the_domain_of_stateful_tools(server, mock):
    mock.script("Done")
    tools = worker("kept", stateful=True), worker("plain")
    agent = config(*tools, stopWhen=STOP_WHEN, termination=DONE)
    request = {"agentConfig": agent, "prompt": "Go", "runId": "mine"}
    started = await server.post("/agent/start", request)
    assert started["requiredWorkers"] == ["kept", "plain", "helper_stop_when"]
    workflow = await server.ended(started["executionId"])
    assert workflow["taskToDomain"] == {"kept": "mine", "helper_stop_when": "mine"}


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ({"type": "sometimes"}, "sometimes"),
        ({"type": "or", "conditions": [{"type": "text_mention"}]}, "`text`"),
        ({"type": "token_usage"}, "maxTotalTokens"),
        (
            {"type": "and", "conditions": [CUSTOM, {"type": "token_usage", "maxTotalTokens": 1}]},
            "not told the usage",
        ),
    ],
)
async def test_a_condition_that_cannot_work_is_refused(server, condition, cause):
    request = {"agentConfig": config(termination=condition), "prompt": "Go"}
    refusal = await server.send("POST", "/agent/start", request)
    assert refusal.status == 400
    assert cause in refusal.body["message"]

"""Guardrails on every kind of tool, and what happens when a guardrail itself fails."""

import json

import pytest

from tests.rules.agents.test_discovery import api, mcp
from tests.rules.agents.test_guardrails import answer_as_worker, custom, guarded, regex
from tests.support.agents import all_events, config, ended, results, run, start
from tests.support.mock import calls, failure
from tests.support.teams import as_tool, child

JUDGE = {"name": "judge", "guardrailType": "llm", "model": "openai/judge", "policy": "Be kind"}


@pytest.fixture(params=["mcp", "api", "agent_tool"])
def parrot(request, mock):
    """A tool named `parrot`, whose result repeats its `request`."""
    mock.brain = lambda asked: asked["messages"][-1]["content"]
    operation = {"operationId": "parrot", "parameters": [{"name": "request", "in": "query"}]}
    return {
        "mcp": mcp(mock, "parrot"),
        "api": api(mock, {"openapi": "3", "paths": {"/tool/parrot": {"get": operation}}}),
        "agent_tool": as_tool(child("parrot")),
    }[request.param]


@pytest.mark.parametrize(("position", "ran"), [("input", False), ("output", True)])
async def test_any_kind_of_tool_is_guarded(server, mock, parrot, position, ran):
    mock.script(calls(("parrot", {"request": "secret"})))
    agent = config(parrot | {"guardrails": [regex("retry", position=position)]})
    id = (await run(server, agent))["executionId"]
    [told] = results(mock.requests[-1])
    assert told["error"].endswith("No secrets.")
    tasks = (await server.workflow(id))["tasks"]
    assert ("call_1_0" in [task["referenceTaskName"] for task in tasks]) is ran


async def test_a_fixed_result_is_all_that_the_model_sees(server, mock, parrot):
    mock.script(calls(("parrot", {"request": "secret"})))
    id = await start(server, config(parrot | {"guardrails": [custom("fix", taskName="mine")]}))
    checked = await answer_as_worker(server, "mine", {"passed": False, "fixed_output": "***"})
    assert "secret" in checked["content"]
    events = await all_events(server, id)
    assert results(mock.requests[-1]) == [{"result": "***"}]
    assert [event["result"] for event in events if event["type"] == "tool_result"] == ["***"]
    if parrot["toolType"] == "agent_tool":
        assert (await server.task(id, "call_1_0"))["subWorkflowId"]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"approved": True}, "secret"),
        ({"edited_output": "***"}, "***"),
        ({"message": "Why?"}, "Why?"),
    ],
)
async def test_a_reviewer_decides_on_a_result(server, mock, answer, told):
    mock.script(calls(("send", {})), "Done")
    mock.tools["send"] = lambda _: "secret"
    id = await start(server, guarded(mock, regex("human")))
    assert "secret" in (await server.agent(id))["pendingTool"]["parameters"]["content"]
    await server.restart()
    await server.post(f"/agent/{id}/respond", answer)
    await ended(server, id)
    seen = json.dumps(results(mock.requests[1]))
    assert told in seen and ("secret" in seen) is (told == "secret")


async def test_a_stop_keeps_an_unchecked_result_out_of_the_history(server, mock):
    mock.script(calls(("send", {})))
    mock.tools["send"] = lambda _: "secret"
    id = await start(server, guarded(mock, regex("human")))
    await server.agent(id)
    await server.post(f"/agent/{id}/stop")
    await ended(server, id)
    assert (await server.task(id, "call_1_0"))["outputData"] == {
        "error": "The run was stopped before this was checked."
    }


async def test_a_guardrail_whose_worker_fails_lets_no_call_through(server, mock):
    mock.script(calls(("send", {})), "Done")
    id = await start(server, guarded(mock, custom("retry", taskName="mine", position="input")))
    await answer_as_worker(
        server, "mine", {}, "FAILED_WITH_TERMINAL_ERROR", reasonForIncompletion="No licence"
    )
    assert "No licence" in (await ended(server, id))["reasonForIncompletion"]
    await server.post(f"/workflow/{id}/retry")
    check = await server.poll("mine")
    assert not mock.tool_calls
    await server.report(check, output={"passed": True})
    assert (await ended(server, id))["output"]["result"] == "Done"


@pytest.mark.parametrize("status", [400, 503])
async def test_an_answer_is_withheld_until_its_judge_is_back(server, mock, status):
    mock.script("Hello", failure(status, "Judge is out"), '{"passed": true}')
    agent = config(guardrails=[JUDGE], metadata={"tenuto": {"maxOutageSeconds": 0}})
    failed = await run(server, agent)
    assert "Judge is out" in failed["reasonForIncompletion"]
    assert "Hello" not in json.dumps(failed)
    await server.post(f"/workflow/{failed['executionId']}/retry")
    assert (await ended(server, failed["executionId"]))["output"]["result"] == "Hello"
    assert [request["model"] for request in mock.requests] == ["test", "judge", "judge"]

"""Guardrails on the prompt, the answer, a call's arguments and its result."""

import json

import pytest

from tests.support.agents import (
    all_events,
    config,
    ended,
    http,
    last_said,
    results,
    run,
    start,
    worker,
)
from tests.support.api import agent_task
from tests.support.mock import calls

NO_SECRETS = "Guardrail 'clean' failed: No secrets."


def regex(on_fail, **fields):
    rule = {
        "guardrailType": "regex",
        "patterns": ["(?i)(?P<word>secret)"],
        "message": "No secrets.",
    }
    return {"name": "clean", "onFail": on_fail, **rule, **fields}


def custom(on_fail, **fields):
    return {"name": "mine", "guardrailType": "custom", "onFail": on_fail, **fields}


def guarded(mock, *guardrails):
    return config(http(mock, "send") | {"guardrails": guardrails})


async def verdicts(server, id):
    kinds = [event["type"] for event in await all_events(server, id)]
    return [kind.removeprefix("guardrail_") for kind in kinds if kind.startswith("guardrail_")]


async def answer_as_worker(server, name, output, status="COMPLETED", **fields):
    task = await server.poll(name)
    await server.report(task, status, output, **fields)
    return task["inputData"]


async def test_a_retried_answer_does_not_look_like_a_failure(server, mock):
    mock.script("The SECRET is 7", "I cannot say")
    status = await run(server, config(guardrails=[regex("retry")]))
    assert status["output"]["result"] == "I cannot say"
    assert "No secrets." in last_said(mock.requests[1])
    assert await verdicts(server, status["executionId"]) == ["retry", "pass"]


@pytest.mark.parametrize(("on_fail", "asked"), [("retry", 2), ("raise", 1), ("fix", 1)])
async def test_an_answer_that_never_passes_fails_the_run(server, mock, on_fail, asked):
    mock.script(*["secret"] * asked)
    status = await run(server, config(guardrails=[regex(on_fail, maxRetries=1)]))
    assert (status["status"], status["reasonForIncompletion"]) == ("FAILED", NO_SECRETS)
    assert (await verdicts(server, status["executionId"]))[-1] == "fail"
    await server.post(f"/workflow/{status['executionId']}/retry")
    assert (await ended(server, status["executionId"]))["status"] == "FAILED"
    assert len(mock.requests) == asked


async def test_tool_turns_are_not_checked_as_answers_and_cost_no_retry(server, mock):
    mock.script(*[calls(("send", {"n": n})) for n in range(3)], "Done")
    not_empty = regex("retry", patterns=[r"\S"], mode="allow", maxRetries=1)
    status = await run(server, config(http(mock, "send"), guardrails=[not_empty]))
    assert (status["output"]["result"], len(mock.requests)) == ("Done", 4)
    assert [m["role"] for m in mock.requests[3]["messages"]].count("user") == 1
    assert await verdicts(server, status["executionId"]) == ["pass"]


async def test_a_judge_must_clearly_pass_the_answer(server, mock):
    mock.script("A", "Fine by me", "B", '{"passed": false, "reason": "Rude"}', "C")
    mock.script('```json\n{"passed": true}\n```')
    judge = {"name": "kind", "guardrailType": "llm", "model": "openai/judge", "policy": "Be kind"}
    status = await run(server, config(guardrails=[judge]))
    asked = mock.requests[1]
    assert (asked["model"], asked.get("temperature"), last_said(asked)) == ("judge", None, "A")
    assert "Be kind" in asked["messages"][0]["content"]
    assert "Rude" in last_said(mock.requests[4])
    assert status["output"]["result"] == "C"


async def test_the_next_guardrail_sees_a_fix(server, mock):
    mock.script("secret")
    id = await start(server, config(guardrails=[custom("fix"), regex("raise")]))
    given = await answer_as_worker(server, "mine", {"passed": False, "fixed_output": "***"})
    assert given == {"content": "secret", "iteration": 0}
    assert (await ended(server, id))["output"]["result"] == "***"
    assert await verdicts(server, id) == ["fix", "pass"]


async def test_a_prompt_that_fails_reaches_no_model(server, mock):
    agent = config(guardrails=[regex("retry", position="input")])
    status = await run(server, agent, prompt="Tell me a secret")
    assert (status["reasonForIncompletion"], mock.requests) == (NO_SECRETS, [])


async def test_a_fixed_prompt_outlasts_a_restart(server, mock):
    mock.script("Hello")
    checks = [custom("fix", position="input"), custom("raise", position="input", taskName="next")]
    id = await start(server, config(guardrails=checks), prompt="secret", context={"a": 1})
    await answer_as_worker(server, "mine", {"passed": False, "fixed_output": "Hi"})
    await server.restart()
    assert (await answer_as_worker(server, "next", {"passed": True}))["content"] == "Hi"
    await ended(server, id)
    assert last_said(mock.requests[0]) == 'Context: {"a":1}\n\nHi'


async def test_a_blocked_call_never_runs_and_retries_outlast_a_restart(server, mock):
    bad, good = ("send", {"text": "secret"}), ("send", {"text": "hello"})
    mock.script(calls(bad, good, bad), calls(("wait", {})), calls(bad))
    agent = guarded(mock, regex("retry", position="input", maxRetries=1))
    id = await start(server, agent | {"tools": [*agent["tools"], worker("wait")]})
    waiting = await server.poll("wait")
    await server.restart()
    await server.report(waiting)
    assert (await ended(server, id))["reasonForIncompletion"] == NO_SECRETS
    assert ["No secrets." in str(r) for r in results(mock.requests[1])] == [True, False, True]
    assert len(mock.tool_calls) == 1


async def test_a_blocked_result_reaches_neither_model_nor_stream(server, mock):
    mock.script(calls(("read", {})), "Sorry")
    id = await start(server, config(worker("read", guardrails=[regex("retry")])))
    await answer_as_worker(server, "read", {"result": "secret 4711-x"})
    events = await all_events(server, id)
    blocked = {"error": "Output blocked by guardrail 'clean': No secrets.", "blocked": True}
    assert results(mock.requests[1]) == [blocked]
    assert [event["result"] for event in events if event["type"] == "tool_result"] == [blocked]


async def test_results_that_the_worker_blocks_count_against_the_retries(server, mock):
    mock.script(calls(("read", {})), calls(("read", {})))
    id = await start(server, config(worker("read", guardrails=[regex("retry", maxRetries=1)])))
    blocked = {"error": "Output blocked by guardrail 'clean': No secrets.", "blocked": True}
    for _ in range(2):
        await answer_as_worker(server, "read", blocked)
    assert (await ended(server, id))["reasonForIncompletion"] == NO_SECRETS


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ({"approved": True}, "secret"),
        ({"approved": False, "edited_output": "***"}, "***"),
        ({"message": "Leave that out"}, "Nothing to see"),
        ({"approved": False, "reason": "No way"}, None),
    ],
)
async def test_a_reviewer_has_the_last_word(server, mock, answer, result):
    mock.script("secret", "Nothing to see")
    id = await start(server, config(guardrails=[regex("human")]))
    pending = (await server.agent(id))["pendingTool"]
    assert pending["taskRefName"] == "helper_guardrail_human__1"
    assert pending["parameters"]["content"] == "secret"
    await server.post(f"/agent/{id}/respond", answer)
    status = await ended(server, id)
    assert status["output"].get("result") == result
    assert status["status"] == ("COMPLETED" if result else "FAILED")


async def test_a_stop_during_a_review_gives_no_answer(server, mock):
    mock.script("secret")
    id = await start(server, config(guardrails=[regex("human")]))
    await server.agent(id)
    await server.post(f"/agent/{id}/stop")
    output = (await ended(server, id))["output"]
    assert output["finishReason"] == "STOPPED"
    assert "secret" not in json.dumps(output)


async def test_only_the_agents_own_functions_are_asked_in_the_runs_domain(server, mock):
    mock.script("Hi")
    elsewhere = custom("raise", guardrailType="external", taskName="elsewhere")
    tool = worker("read", guardrails=[custom("raise", taskName="for_tool")])
    request = {"agentConfig": config(tool, guardrails=[custom("raise"), elsewhere]), "runId": "r"}
    started = await server.post("/agent/start", request | {"prompt": "Go"})
    assert started["requiredWorkers"] == ["read", "mine", "elsewhere", "for_tool"]
    workflow = await server.workflow(started["executionId"])
    assert workflow["taskToDomain"] == {"read": "r", "mine": "r"}


async def test_an_agent_task_releases_a_review(server, mock):
    mock.script("secret")
    first = agent_task("first", agentConfig=config(guardrails=[regex("human")]), prompt="Go")
    second = agent_task("second", executionId="${first.output.executionId}", prompt="yes")
    workflow = await server.ended(await server.start([first, second]))
    assert workflow["tasks"][1]["outputData"]["text"] == "secret"


@pytest.mark.parametrize(
    ("guardrail", "cause"),
    [
        (regex("raise", patterns=["("]), "not a regular expression"),
        (regex("human", position="input"), "needs the position 'output'"),
        (regex("ignore"), "onFail"),
        (custom("raise", taskName="HTTP"), "built-in"),
        (custom("raise", guardrailType="llm", policy="Be kind"), "provider/name"),
    ],
)
async def test_a_guardrail_that_cannot_work_is_refused(server, guardrail, cause):
    with pytest.raises(AssertionError, match=cause):
        await start(server, config(guardrails=[guardrail]))

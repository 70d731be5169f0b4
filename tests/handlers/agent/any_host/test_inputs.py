from contextlib import nullcontext

import pytest

from tests.handlers.agent.scenes import (
    HELPER,
    TERMINAL,
    never,
    once,
    outcome,
    run_count,
    starting,
)
from tests.handlers.agent.workers import worker
from tests.support.api import agent_task, task
from tests.support.mock import calls


async def test_name_runs_the_latest_version_and_version_picks_another(server, runtime, mock):
    for instructions in ("Be old.", "Be new."):
        await runtime.post(
            "/agent/deploy", {"agentConfig": HELPER | {"instructions": instructions}}
        )
    mock.brain = lambda body: body["messages"][0]["content"]

    latest = await outcome(server, starting(name="helper"))
    first = await outcome(server, starting(name="helper", version=1))

    assert [latest["outputData"]["text"], first["outputData"]["text"]] == ["Be new.", "Be old."]


async def test_prompt_context_and_model_reach_the_model(server, mock):
    mock.script("Done")
    spec = starting(prompt="${workflow.input.q}", context={"tier": "gold"}, model="openai/large")

    await server.ended(await server.start([spec], {"q": "Why?"}))

    [request] = mock.requests
    assert request["model"] == "large"
    assert request["messages"][-1]["content"] == 'Context: {"tier":"gold"}\n\nWhy?'


async def test_run_id_is_the_domain_of_worker_tools(server, runtime, mock):
    mock.script(calls(("look", {})), "Done")
    agent = HELPER | {"tools": [{"name": "look"}]}
    workflow_id = await server.start([starting(agentConfig=agent, runId="blue")])

    await runtime.report(await runtime.poll("look", domain="blue"), output={"result": 1})

    assert (await server.ended(workflow_id))["status"] == "COMPLETED"


async def test_timeout_seconds_limits_the_run(server, mock):
    mock.script(never)

    failed = await outcome(server, once(starting(timeoutSeconds=1)))

    assert (failed["status"], failed["outputData"]["state"]) == ("FAILED", "failed")
    assert "timeoutSeconds" in failed["reasonForIncompletion"]


async def test_workflows_with_one_idempotency_key_share_a_run(server, mock):
    mock.script("Once")

    first = await outcome(server, starting(idempotencyKey="order-7"))
    second = await outcome(server, starting(idempotencyKey="order-7"))

    assert first["outputData"] == second["outputData"]
    assert len(mock.requests) == 1


async def test_a2a_fields_and_nulls_are_ignored_and_agent_type_has_no_case(server, mock):
    mock.script("Done")
    a2a = {
        "agentUrl": f"{mock.url}/tool/peer",
        "streaming": True,
        "pushNotification": True,
        "headers": {"X-Peer": "1"},
        "contextId": "theirs",
        "taskId": "theirs",
        "parts": [{"kind": "text", "text": "No"}],
        "message": {"role": "user"},
    }
    nulls = dict.fromkeys(("executionId", "framework", "media", "version", "maxDurationSeconds"))

    output = (await outcome(server, starting(agentType="Conductor", **a2a, **nulls)))["outputData"]

    assert output["taskId"] == output["contextId"] == output["executionId"]
    assert mock.requests[0]["messages"][-1]["content"] == "Help"
    assert mock.tool_calls == []


REFUSALS = [
    (starting(prompt=" "), "AGENT requires 'prompt'"),
    (starting(prompt=None, text="No fallback", message="None"), "AGENT requires 'prompt'"),
    (agent_task(executionId="some-run"), "AGENT requires 'prompt'"),
    (agent_task(prompt="Help"), "`name`"),
    (starting(name="helper", agentConfig=HELPER), "`agentConfig` cannot be given with"),
    (starting(version=1), "`agentConfig` cannot be given with"),
    (starting(framework="openai"), "must be given together"),
    (starting(rawConfig={"a": 1}), "must be given together"),
    (starting(framework="openai", skillRef={"name": "s"}), "`skillRef` goes with"),
    (starting(static_plan={"steps": []}), "`static_plan` needs an agent with"),
    (starting(media=["cat.png"]), "Paths are never read"),
    (task("agent", "AGENT", {"prompt": "Help"}), "AGENT requires 'agentUrl'"),
    (starting(agentType="a2a"), "AGENT requires 'agentUrl'"),
    (starting(agentType="other"), "Unsupported agentType 'other'"),
    (starting(prompt={"a": 1}), "prompt"),
    (starting(context=[1]), "context"),
    (starting(model="bare"), "`model`"),
    (starting(pollIntervalSeconds="soon"), "pollIntervalSeconds"),
    (starting(maxDurationSeconds=2**40), "maxDurationSeconds"),
    (starting(maxPollFailures=[]), "maxPollFailures"),
]


async def test_bad_and_unsupported_inputs_fail_terminally_by_name(host, server, runtime):
    # A refusal is one invocation, so a lasting worker spares the relay a process for each.
    async with nullcontext() if host == "embedded" else worker(server.url, runtime.url):
        for spec, cause in REFUSALS:
            refused = await outcome(server, spec)
            assert (refused["status"], refused["retryCount"]) == (TERMINAL, 0), spec
            assert cause in refused["reasonForIncompletion"]
    assert await run_count(runtime) == 0


@pytest.mark.parametrize(("inputs", "missing"), [({}, "ghost"), ({"version": 3}, "ghost v3")])
async def test_an_unknown_agent_is_a_failure_that_may_be_retried(server, inputs, missing):
    failed = await outcome(server, once(starting(name="ghost", **inputs)))

    assert failed["status"] == "FAILED"
    assert failed["reasonForIncompletion"] == (
        f"Conductor agent call failed: Agent not found: {missing}"
    )

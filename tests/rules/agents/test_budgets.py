"""Budgets over a run tree, and reports of usage. Each of the mock's replies is 15 tokens."""

import pytest

from tests.support.agents import Held, config, ended, http, run, start
from tests.support.api import agent_task
from tests.support.mock import calls
from tests.support.servers import ServerProcess

PRICES = {"openai/test": {"input": 10_000, "output": 0}}  # ten cents a call


def endless(mock, **fields):
    mock.brain = lambda _: calls(("look", {}))
    return config(http(mock, "look"), **fields)


def team(mock, size, **fields):
    members = [endless(mock, name=f"member{place}") for place in range(size)]
    return config(agents=members, strategy="parallel", **fields)


async def asked(server, id, after=None):
    def is_new(status):
        return status["isWaiting"] and status["pendingTool"]["pauseId"] != after

    return (await server.agent(id, is_new))["pendingTool"]


@pytest.mark.parametrize(
    ("limit", "amount", "made"),
    [("maxModelCalls", 2, 2), ("maxTokens", 31, 3), ("maxCost", 0.3, 3)],
)
async def test_a_run_fails_at_its_limit(server, mock, limit, amount, made):
    extras = {"budget": {limit: amount}, "prices": PRICES}
    status = await run(server, endless(mock, metadata={"tenuto": extras}))
    assert (status["status"], len(mock.requests)) == ("FAILED", made)
    assert f"'helper' is used up: {limit} is {amount}," in status["reasonForIncompletion"]


async def test_what_was_spent_stays_spent_after_a_retry_and_a_restart(server, mock):
    id = await start(server, endless(mock, budget={"maxModelCalls": 1}))
    for command in ("retry", "restart"):
        await ended(server, id)
        await server.post(f"/workflow/{id}/{command}")
    assert "used up" in (await ended(server, id))["reasonForIncompletion"]
    assert len(mock.requests) == 1


async def test_a_team_shares_one_budget_and_one_question(server, mock):
    id = await start(server, team(mock, 3, budget={"maxModelCalls": 4, "onLimit": "ask"}))
    first = await asked(server, id)
    assert first["parameters"]["spent"] == {"maxModelCalls": 4}
    assert (await server.send("POST", f"/agent/{id}/respond", {"maxModelCalls": -1})).status == 400
    await server.post(f"/agent/{id}/respond", {"maxModelCalls": 1})
    second = await asked(server, id, first["pauseId"])
    assert second["parameters"]["limits"] == {"maxModelCalls": 5}
    await server.post(f"/agent/{id}/respond", {"approved": False})
    assert "A top-up was refused" in (await ended(server, id))["reasonForIncompletion"]
    assert len(mock.requests) <= 5


async def test_a_stop_ends_the_wait_for_a_top_up(server, mock):
    id = await start(server, endless(mock, budget={"maxModelCalls": 1, "onLimit": "ask"}))
    await asked(server, id)
    await server.post(f"/agent/{id}/stop")
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"


async def test_a_guardrails_model_call_counts(server, mock):
    mock.script("Hello")
    judge = {"name": "kind", "guardrailType": "llm", "model": "openai/judge", "policy": "Be kind"}
    status = await run(server, config(guardrails=[judge]), budget={"maxModelCalls": 1})
    assert "used up" in status["reasonForIncompletion"]
    assert len(mock.requests) == 1


async def test_an_agent_tasks_budget_replaces_the_agents_own(server, mock):
    agent = endless(mock, budget={"maxModelCalls": 1})
    step = agent_task(agentConfig=agent, prompt="Go", budget={"maxModelCalls": 2})
    id = await server.start([step | {"retryCount": 0}])
    assert "maxModelCalls is 2" in (await server.ended(id))["reasonForIncompletion"]
    assert (await server.get(f"/workflow/{id}/usage"))["totalTokens"] == 30


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ({"maxCost": 1}, "the price of 'ollama/own'"),
        ({"maxToken": 1}, "A budget needs `maxTokens`"),
        ({"maxTokens": -1}, "maxTokens"),
    ],
)
async def test_a_budget_that_cannot_be_kept_is_refused(server, budget, cause):
    agent = config(agents=[config(name="own", model="ollama/own")], prices=PRICES)
    body = {"agentConfig": agent, "prompt": "Go", "budget": budget}
    refused = await server.send("POST", "/agent/start", body)
    assert refused.status == 400 and cause in refused.body["message"]


@pytest.mark.parametrize(
    ("model", "cost"), [("openai/test", 0.1), ("openai/gpt-4o", 0.000075), ("openai/other", None)]
)
async def test_usage_and_cost_of_each_task_and_run_and_of_the_tree(server, mock, model, cost):
    mock.script("One", "Two")
    members = [config(name="first"), config(name="second", model=model)]
    status = await run(server, config(agents=members, strategy="sequential", prices=PRICES))
    usage = await server.get(f"/workflow/{status['executionId']}/usage")
    assert (usage["totalTokens"], usage["modelCalls"]) == (30, 2)
    assert usage["cost"] == (cost and pytest.approx(0.1 + cost))
    assert [each["cost"] for each in usage["runs"]] == [0, 0.1, cost]
    [task] = usage["runs"][2]["tasks"]
    assert (task["model"], task["totalTokens"], task["cost"]) == (model, 15, cost)


@pytest.mark.full
async def test_a_budget_outlasts_kills(any_db, mock):
    agent = team(mock, 1, budget={"maxModelCalls": 3, "onLimit": "ask"})
    mock.script(lost := Held("Never heard"))
    async with ServerProcess(any_db, mock.env) as server:
        id = await start(server, agent)
        await lost.reached.wait()
        await server.restart()
        pause = await asked(server, id)
        assert len(mock.requests) == 3  # the lost call counts
        await server.restart()
        mock.script("Done")
        await server.post(f"/agent/{id}/respond", {"approved": True, "pauseId": pause["pauseId"]})
        assert (await ended(server, id))["status"] == "COMPLETED"
        [root, _] = (await server.get(f"/workflow/{id}/usage"))["runs"]
    assert root["budget"] == {"limits": {"maxModelCalls": 6}, "spent": {"maxModelCalls": 4}}

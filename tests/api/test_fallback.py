"""An agent's calls move to its next model, and come back."""

import pytest

from tenuto import Agent, Model
from tenuto.model.errors import InvalidError
from tests.support.agents import config, http, results, run
from tests.support.mock import Mock, calls, failure, reply
from tests.support.recordings import replays_alike
from tests.support.servers import Server

BOTH = {"model": "openai/first", "fallbackModels": ["openai/second"]}
DOWN, UNPAID = failure(503), failure(429, "insufficient_quota")


def asked(mock):
    return [request["model"] for request in mock.requests]


@pytest.mark.parametrize(
    ("steps", "models", "status"),
    [
        ([DOWN, "Hi"], ["first", "second"], "COMPLETED"),
        ([UNPAID, "Hi"], ["first", "second"], "COMPLETED"),
        ([failure(429, headers={"Retry-After": "90"}), "Hi"], ["first", "second"], "COMPLETED"),
        ([failure(429), "Hi"], ["first", "first"], "COMPLETED"),
        ([DOWN, failure(401), "Hi"], ["first", "second", "first"], "COMPLETED"),
        ([failure(401)], ["first"], "FAILED"),
        ([UNPAID, UNPAID], ["first", "second"], "FAILED"),
    ],
)
async def test_which_failures_move_a_call(server, mock, steps, models, status):
    mock.script(*steps)
    assert (await run(server, config(**BOTH)))["status"] == status
    assert asked(mock) == models


async def test_another_provider_gets_the_history_and_nothing_of_the_first(db, mock):
    async with Mock() as other:
        env = mock.env | {"DEEPSEEK_BASE_URL": f"{other.url}/v1"}
        mock.script(reply(calls(("look", {})).message | {"reasoning_content": "Mine"}), DOWN)
        other.script(calls(("look", {"again": True})), "Done")
        prices = {
            "openai/first": {"input": 1, "output": 1},
            "deepseek/b": {"input": 2, "output": 2},
        }
        agent = config(
            http(mock, "look"),
            model="openai/first",
            metadata={"tenuto": {"fallbackModels": ["deepseek/b"]}},
            budget={"maxCost": 1, "maxModelCalls": 4},  # a skipped call does not count
            prices=prices,
        )
        mock.brain = lambda: DOWN
        async with Server(db, env) as server:
            status = await run(server, agent)
            usage = await server.get(f"/workflow/{status['executionId']}/usage")
            await replays_alike(server, status["executionId"])
            page = await server.http.get(f"{server.url}/runs/{status['executionId']}")
            assert "openai/first, deepseek/b" in await page.text()
    assert status["status"] == "COMPLETED"
    assert len(mock.tool_calls) == 2
    assert [len(results(request)) for request in other.requests] == [1, 2]
    assert "Mine" in str(mock.requests[1]) and "Mine" not in str(other.requests)
    paid = [(c["model"], c["cost"]) for c in usage["runs"][0]["tasks"] if c["cost"]]
    assert paid == [
        ("openai/first", pytest.approx(15e-6)),
        *[("deepseek/b", pytest.approx(30e-6))] * 2,
    ]


async def test_an_agents_own_address_serves_only_its_first_model(server, mock):
    async with Mock() as own:
        own.script(DOWN)
        mock.script("Hi", "Hi")
        assert (await run(server, config(**BOTH, baseUrl=f"{own.url}/v1")))["status"] == "COMPLETED"
        await run(server, config(**BOTH))
    assert (asked(own), asked(mock)) == (["first"], ["second", "first"])


async def test_a_judge_on_the_agents_model_falls_back_too(server, mock):
    judge = {"name": "kind", "guardrailType": "llm", "policy": "Be kind", "model": "openai/first"}
    mock.script("Hi", DOWN, '{"passed": true}')
    assert (await run(server, config(**BOTH, guardrails=[judge])))["status"] == "COMPLETED"
    assert asked(mock) == ["first", "first", "second"]


async def test_a_money_budget_needs_every_models_price(server):
    prices = {"openai/first": {"input": 1, "output": 1}}
    agent = config(model="openai/first", fallbackModels=["ollama/x"], prices=prices)
    request = {"agentConfig": agent | {"budget": {"maxCost": 1}}, "prompt": "Go"}
    assert "price of 'ollama/x'" in str(await server.send("POST", "/agent/start", request))


def test_python_takes_a_list_of_models():
    written = Agent("a", model=["openai/first", "openai/second"]).config()
    assert written == {"name": "a", **BOTH}
    member = Agent("b", model=["openai/first", Model("openai/second", concurrency=2)])
    team = Agent("team", model=Model("openai/first", concurrency=1), agents=[member])
    assert [each["concurrentExecLimit"] for each in team.task_defs()] == [1, 2]
    for wrong, cause in (([], "names no model"), (["openai/first", "second"], "provider/name")):
        with pytest.raises(InvalidError, match=cause):
            Agent("a", model=wrong)

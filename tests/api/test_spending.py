"""Every model call is counted and charged, however it ends and whoever makes it."""

import json

import pytest
from aiohttp import web

from tests.support.agents import Held, config, ended, http, run, start
from tests.support.api import agent_task, eventually, task
from tests.support.mock import USAGE, calls, cut_short
from tests.support.pauses import answer, next_pause
from tests.support.servers import Server, ServerProcess
from tests.support.teams import as_tool, child

PRICES = {"openai/test": {"input": 1_000_000, "output": 1_000_000}}  # a dollar a token
AMPLE = {"budget": {"maxTokens": 10**6, "maxCost": 10**6}, "prices": PRICES}
CHAT = {"llmProvider": "openai", "model": "test", "userInput": "Hello"}


def completion(usage, finish="stop", message=None):
    choice = {"message": message or {"content": "Hello"}, "finish_reason": finish}
    return web.json_response({"choices": [choice], "usage": usage})


async def usage_of(server, id):
    usage = await server.get(f"/workflow/{id}/usage")
    return usage, usage["runs"][0]["budget"]["spent"]


async def start_over(server, mock, *tasks, budget, **definition):
    """An agent with a budget, whose first call of 15 tokens has it run a workflow as a tool."""
    await server.post("/metadata/workflow", {"name": "job", "tasks": list(tasks), **definition})
    mock.script(calls(("job", {"request": "Go"})))
    tool = {"name": "job", "toolType": "agent_tool", "config": {"workflowName": "job"}}
    return await start(server, config(tool, prices=PRICES), budget=budget)


async def test_a_discarded_reply_is_counted_and_charged(server, mock):
    mock.brain = lambda: completion(USAGE, finish="error")
    status = await run(server, config(prices=PRICES), budget={"maxCost": 15})
    assert "maxCost is 15, and 15 spent" in status["reasonForIncompletion"]
    usage, _ = await usage_of(server, id := status["executionId"])
    assert (len(mock.requests), usage["modelCalls"], usage["cost"]) == (1, 1, 15)
    assert (await server.get(f"/agent/execution/{id}"))["tokenUsage"]["totalTokens"] == 15


@pytest.mark.parametrize("usage", [USAGE, None])
async def test_unusable_replies_are_not_bought_for_an_hour(server, mock, monkeypatch, usage):
    monkeypatch.setattr("tenuto.rules.agents.turn.model_call.LONGEST_BACKOFF_SECONDS", 0)
    mock.brain = lambda: completion(usage, message={"tool_calls": ["look up the weather in Turku"]})
    status = await run(server, config())
    assert "5 replies were paid for" in status["reasonForIncompletion"]
    assert len(mock.requests) == 5


async def test_a_judges_discarded_reply_counts(server, mock, monkeypatch):
    monkeypatch.setattr("tenuto.rules.agents.turn.model_call.LONGEST_BACKOFF_SECONDS", 0)
    mock.script("Hello", completion(USAGE, finish="error"), json.dumps({"passed": True}))
    judge = {"name": "kind", "guardrailType": "llm", "model": "openai/test", "policy": "Be kind"}
    id = (await run(server, config(guardrails=[judge], **AMPLE)))["executionId"]
    usage, spent = await usage_of(server, id)
    assert (usage["totalTokens"], spent) == (45, {"maxTokens": 45, "maxCost": 45})
    assert (await server.get(f"/agent/execution/{id}"))["tokenUsage"]["totalTokens"] == 45


@pytest.mark.parametrize("step", [lambda: completion(None), cut_short("Hello " * 100)])
async def test_unknown_usage_is_shown_so_and_an_estimate_is_charged(server, mock, step):
    mock.script(step, Held("Never heard"))
    id = await start(server, config(instructions="word " * 800, **AMPLE))
    done = await server.workflow(id, lambda run: run["tasks"][0]["status"] != "IN_PROGRESS")
    usage, spent = await usage_of(server, id)
    assert (usage["cost"], usage["totalTokens"], usage["callsWithoutUsage"]) == (None, 0, 1)
    [listed] = usage["runs"][0]["tasks"]
    assert (listed["totalTokens"], listed["cost"]) == (None, None)
    assert 1000 < spent["maxTokens"] == spent["maxCost"] == usage["estimate"]["cost"] < 1300
    assert done["tasks"][0]["outputData"]["tokenUsed"] is None


async def has_spent(server, id):
    return (await usage_of(server, id))[1]["maxTokens"]


async def test_a_token_limit_stops_a_model_that_reports_no_usage(server, mock):
    mock.brain = lambda: completion(None, "tool_calls", calls(("look", {})).message)
    limit = {"type": "token_usage", "maxTotalTokens": 5}
    status = await run(server, config(http(mock, "look"), termination=limit))
    assert (status["status"], len(mock.requests)) == ("COMPLETED", 1)


@pytest.mark.parametrize(
    ("model", "price", "dollars_a_million"),
    [
        ("openai/gpt-4o", None, 300 * 2.5 + 700 * 1.25),
        ("openrouter/anthropic/claude-sonnet-4.5", None, 100 * 3 + 700 * 0.3 + 200 * 3.75),
        ("openai/own", {"input": 4, "output": 9, "cacheRead": 1, "cacheWrite": 5}, 2100),
        ("openai/own", {"input": 4, "output": 9}, 4000),
    ],
)
async def test_cached_input_has_its_own_price(server, mock, model, price, dollars_a_million):
    await server.send("PUT", "/secrets/OPENROUTER_BASE_URL", data=f"{mock.url}/v1")
    cached = {"cached_tokens": 700, "cache_write_tokens": 200}
    used = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": cached}
    mock.script(completion(used))
    agent = config(model=model, prices={model: price} if price else {}, budget={"maxCost": 1})
    usage, spent = await usage_of(server, (await run(server, agent))["executionId"])
    assert usage["cost"] == spent["maxCost"] == pytest.approx(dollars_a_million / 1e6)
    assert (usage["cacheReadTokens"], usage["cacheWriteTokens"]) == (700, 200)


async def test_a_cancelled_call_is_charged_an_estimate(server, mock):
    mock.script(held := Held("Never heard"))
    id = await start(server, config(**AMPLE))
    await held.reached.wait()
    await server.send("DELETE", f"/workflow/{id}")
    charged = await eventually(lambda: has_spent(server, id))
    usage, _ = await usage_of(server, id)
    assert (usage["callsWithoutUsage"], usage["estimate"]["totalTokens"]) == (1, charged)


async def test_a_call_that_times_out_is_charged_an_estimate(server, mock):
    timed = {"name": "LLM_CHAT_COMPLETE", "responseTimeoutSeconds": 1, "retryCount": 0}
    await server.post("/metadata/taskdefs", [timed])
    mock.script(Held("Never heard"))
    usage, spent = await usage_of(server, (await run(server, config(**AMPLE)))["executionId"])
    assert usage["callsWithoutUsage"] == 1
    assert spent["maxTokens"] == usage["estimate"]["totalTokens"] > 500


@pytest.mark.full
async def test_a_call_lost_in_a_crash_is_charged_an_estimate(any_db, mock):
    mock.script(lost := Held("Never heard"), "Done")
    async with ServerProcess(any_db, mock.env) as server:
        id = await start(server, config(**AMPLE))
        await lost.reached.wait()
        await server.restart()
        await ended(server, id)
        usage, spent = await usage_of(server, id)
    assert (usage["modelCalls"], usage["callsWithoutUsage"], usage["totalTokens"]) == (2, 1, 15)
    assert spent["maxTokens"] == usage["estimate"]["totalTokens"] > 500


async def test_a_call_that_an_outer_budget_holds_costs_an_inner_one_nothing(server, mock):
    mock.script(calls(("clerk", {"request": "File it"})))
    clerk = child("clerk", budget={"maxModelCalls": 5, "maxTokens": 100})
    budget = {"maxModelCalls": 1, "onLimit": "ask"}
    id = await start(server, child("lead", as_tool(clerk)), budget=budget)
    await answer(server, await next_pause(server, id), response={"approved": False})
    await server.ended((await usage_of(server, id))[0]["runs"][1]["executionId"])
    usage, _ = await usage_of(server, id)
    assert (usage["modelCalls"], usage["callsWithoutUsage"]) == (1, 0)
    assert usage["runs"][1]["budget"]["spent"] == {"maxModelCalls": 0, "maxTokens": 0}


async def test_an_agent_task_in_a_tree_is_under_its_budget(server, mock):
    mock.brain = lambda: calls(("look", {}))
    step = agent_task(agentConfig=child("clerk", http(mock, "look")), prompt="Go")
    id = await start_over(server, mock, step, budget={"maxModelCalls": 3})
    assert "'helper' is used up" in (await ended(server, id))["reasonForIncompletion"]
    assert [request["model"] for request in mock.requests] == ["test", "clerk", "clerk"]


@pytest.mark.parametrize("keyed", [{}, {"idempotencyKey": "once"}])
async def test_a_started_workflow_spends_only_what_its_starter_left(server, mock, keyed):
    chats = [task(f"chat{place}", "LLM_CHAT_COMPLETE", CHAT) for place in range(2)]
    await server.post("/metadata/workflow", {"name": "later", "tasks": [task("gate"), *chats]})
    step = task("go", "START_WORKFLOW", {"startWorkflow": {"name": "later", **keyed}})
    mock.brain = lambda: "Done"
    id = await start_over(server, mock, step, budget={"maxCost": 45})
    assert (await ended(server, id))["status"] == "COMPLETED"
    await server.report(gate := await server.poll("gate"))
    later = await server.ended(gate["workflowInstanceId"])
    assert "allows no more model calls" in later["reasonForIncompletion"]
    usage, spent = await usage_of(server, id)
    assert (len(mock.requests), usage["cost"], spent) == (3, 45, {"maxCost": 45})


async def test_a_failure_workflow_is_under_the_budget(server, mock):
    chat = task("chat", "LLM_CHAT_COMPLETE", CHAT)
    await server.post("/metadata/workflow", {"name": "later", "tasks": [task("gate"), chat]})
    failing = task("end", "TERMINATE", {"terminationStatus": "FAILED"})
    id = await start_over(server, mock, failing, budget={"maxTokens": 15}, failureWorkflow="later")
    await ended(server, id)
    await server.report(gate := await server.poll("gate"))
    later = await server.ended(gate["workflowInstanceId"])
    assert "allows no more model calls" in later["reasonForIncompletion"]


async def test_a_workers_model_task_is_held_and_charged(db, mock):
    async with Server(db, mock.env, remote_tasks=["LLM_TEXT_COMPLETE"]) as server:
        texts = [task(f"text{place}", "LLM_TEXT_COMPLETE", CHAT) for place in range(2)]
        id = await start_over(server, mock, *texts, budget={"maxCost": 100, "onLimit": "ask"})
        used = {"promptTokens": 80, "completionTokens": 10}
        await server.report(await server.poll("LLM_TEXT_COMPLETE"), output=used)
        assert await server.get("/tasks/poll/batch/LLM_TEXT_COMPLETE", timeout=2000) == []
        pause = await next_pause(server, id)
        assert pause["details"]["spent"] == {"maxCost": 105}
        mock.script("Done")
        await answer(server, pause, response={"maxCost": 10_000})
        await server.report(await server.poll("LLM_TEXT_COMPLETE"))
        assert (await ended(server, id))["status"] == "COMPLETED"
        usage, spent = await usage_of(server, id)
    assert (usage["totalTokens"], usage["callsWithoutUsage"]) == (120, 1)
    assert spent["maxCost"] == usage["estimate"]["cost"] > 620


async def test_what_a_passthrough_worker_reports_is_charged(server):
    request = {"framework": "claude_agent_sdk", "rawConfig": {"_worker_name": "coder"}}
    request |= {"prompt": "Go", "budget": {"maxTokens": 1000}}
    id = (await server.post("/agent/start", request))["executionId"]
    used = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 20}
    await server.report(await server.poll("coder"), output={"result": "Done", "token_usage": used})
    await ended(server, id)
    usage, spent = await usage_of(server, id)
    assert (usage["totalTokens"], usage["cacheReadTokens"], spent) == (120, 90, {"maxTokens": 120})
    assert (await server.get(f"/agent/execution/{id}"))["tokenUsage"]["totalTokens"] == 120

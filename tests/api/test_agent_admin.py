"""Listing and managing agents and their runs."""

import pytest

from tenuto.services.agents import admin
from tests.support.agents import config, ended, human, run, start, worker
from tests.support.api import agent_task, task
from tests.support.mock import calls, failure

ASKS = calls(("ask", {"question": "Which?"}))


async def deploy(server, **fields):
    await server.post("/agent/deploy", {"agentConfig": config(**fields)})


async def waiting(server, mock):
    mock.script(ASKS)
    id = await start(server, config(human()))
    await server.agent(id)
    return id


async def status_of(server, method, path):
    return (await server.send(method, path)).status


async def test_deployed_agents_are_listed_described_and_removed(server):
    for description in ("First", "Second", "Third"):
        await deploy(server, description=description)

    async def listed():
        return [
            (a["name"], a["version"], a["description"]) for a in await server.get("/agent/list")
        ]

    assert await listed() == [("helper", 3, "Third")]
    definition = await server.get("/agent/definitions/helper", version=1)
    assert (definition["version"], definition["description"]) == (1, "First")

    await server.call("DELETE", "/agent/helper?version=3")
    assert await listed() == [("helper", 2, "Second")]
    await server.call("DELETE", "/agent/helper")
    assert await listed() == []
    assert await status_of(server, "DELETE", "/agent/helper") == 404


async def test_a_run_outlives_its_agent(server, mock):
    mock.script(ASKS, "Done")
    await deploy(server, tools=[human()])
    id = (await server.post("/agent/start", {"name": "helper", "prompt": "Go"}))["executionId"]
    await server.agent(id)
    await server.call("DELETE", "/agent/helper")
    await server.restart()

    await server.post(f"/agent/{id}/respond", {"response": "This"})

    assert (await ended(server, id))["output"]["result"] == "Done"


async def test_a_run_is_read_in_each_shape(server, mock):
    id = await waiting(server, mock)
    workflow_id = await server.start([task("wait", "WAIT")])

    current = (await server.get(f"/agent/executions/{id}"))["currentTask"]
    assert (current["taskType"], current["inputData"]) == ("HUMAN", {"question": "Which?"})
    full = await server.get(f"/agent/executions/{id}/full")
    assert (full["workflowId"], full["aggregateTokenUsage"]["totalTokens"]) == (id, 15)
    page = await server.get(f"/agent/executions/{id}/tasks", status="COMPLETED")
    assert (page["totalHits"], page["summary"]) == (1, {"COMPLETED": 1, "IN_PROGRESS": 1})
    found = await server.get("/agent/executions/search", query="status=RUNNING")
    assert [hit["workflowId"] for hit in found["results"]] == [id]
    assert await status_of(server, "GET", f"/agent/executions/{workflow_id}") == 404


async def test_a_run_is_paused_resumed_ended_and_removed(server, mock):
    id = await waiting(server, mock)
    assert await status_of(server, "PUT", f"/agent/{id}/resume") == 409

    await server.call("PUT", f"/agent/{id}/pause")
    assert (await server.get(f"/agent/{id}/status"))["status"] == "PAUSED"
    await server.call("PUT", "/agent/executions/bulk/resume", [id])
    assert (await server.get(f"/agent/{id}/status"))["status"] == "RUNNING"
    assert await status_of(server, "DELETE", f"/agent/executions/{id}/record") == 409

    outcome = await server.post("/agent/executions/bulk/terminate", [id, "nobody"])
    assert (outcome["bulkSuccessfulResults"], *outcome["bulkErrorResults"]) == ([id], "nobody")
    await server.call("DELETE", f"/agent/executions/{id}/record")
    assert await status_of(server, "GET", f"/agent/{id}/status") == 404


@pytest.mark.parametrize("command", ["retry", "restart"])
async def test_a_failed_run_goes_again(server, mock, command):
    mock.script(failure(401), "Done")
    id = (await run(server, config()))["executionId"]

    await server.post(f"/agent/executions/{id}/{command}")

    assert (await ended(server, id))["output"]["result"] == "Done"


async def test_pruning_spares_what_is_recent_live_or_wanted(server, mock, monkeypatch):
    monkeypatch.setattr(admin, "_PRUNE_BATCH", 1)
    mock.script("One", "Two", "Owned")
    old = [(await run(server, config()))["executionId"] for _ in range(2)]
    await deploy(server)
    owner = await server.start([agent_task(name="helper", prompt="Go"), task("wait", "WAIT")])
    await server.task(owner, "wait")
    await waiting(server, mock)
    assert await server.post("/agent/executions/prune?olderThanDays=1") == {"deleted": 0}

    monkeypatch.setattr(admin, "_DAY_MS", 0)
    assert await server.post("/agent/executions/prune") == {"deleted": 2}

    left = [hit["executionId"] for hit in (await server.get("/agent/executions"))["results"]]
    assert (len(left), set(left) & set(old)) == (2, set())
    assert await status_of(server, "POST", "/agent/executions/prune?olderThanDays=0") == 400


async def test_a_child_counts_in_its_tree_and_is_listed_only_on_request(server, mock):
    mock.script(calls(("expert", {"request": "Why?"})), "Because", "Done")
    expert = worker("expert", toolType="agent_tool", config={"agentConfig": config(name="inner")})
    id = (await run(server, config(expert)))["executionId"]

    async def listed(**query):
        found = await server.get("/agent/executions", **query)
        return sorted(hit["agentName"] for hit in found["results"])

    full = await server.get(f"/agent/executions/{id}/full")
    assert full["aggregateTokenUsage"]["totalTokens"] == 45
    assert await listed() == ["helper"]
    assert await listed(agentName="inner") == ["inner"]
    assert await listed(classifier="agent") == ["helper", "inner"]


async def test_a_judges_call_is_not_shown_as_the_conversation(server, mock):
    mock.script("Hello", '{"passed": true}')
    judge = {"name": "kind", "guardrailType": "llm", "model": "openai/test", "policy": "Be kind"}
    id = (await run(server, config(guardrails=[judge])))["executionId"]

    turn, check = (task["inputData"] for task in (await server.workflow(id))["tasks"])

    assert [message["message"] for message in turn["messages"]] == ["Go"]
    assert ("messages" in check, check["prompt"][-1]["message"]) == (False, "Hello")

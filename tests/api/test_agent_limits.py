"""A task definition's limits hold for every task that names it, whoever made the task."""

import asyncio

import pytest

from tenuto import worker
from tenuto.loader import load_workers
from tests.support.agents import Held, config, ended, http, run, start
from tests.support.api import eventually, task
from tests.support.mock import calls
from tests.support.pauses import answer, next_pause
from tests.support.servers import Server
from tests.support.teams import as_tool, child

MODEL = "LLM_CHAT_COMPLETE"
HOURLY = {"rateLimitPerFrequency": 1, "rateLimitFrequencyInSeconds": 3600}


async def define(server, *names, **limits):
    await server.post("/metadata/taskdefs", [{"name": name, **limits} for name in names])


async def until_statuses(server, ids, name, running, queued):
    """Wait until the runs' tasks of this name stand so."""

    async def reached():
        tasks = [each for id in ids for each in (await server.workflow(id))["tasks"]]
        found = [each["status"] for each in tasks if each["taskDefName"] == name]
        return (found.count("IN_PROGRESS"), found.count("SCHEDULED")) == (running, queued)

    await eventually(reached)


class Gauge(Held):
    def __init__(self, answer):
        super().__init__(answer)
        self.now = self.most = 0

    async def __call__(self, request):
        self.now += 1
        self.most = max(self.most, self.now)
        try:
            return await super().__call__(request)
        finally:
            self.now -= 1


async def check_two_at_a_time(servers, mock):
    await define(servers[0], MODEL, "look", concurrentExecLimit=2)
    await eventually(lambda: servers[-1].app.engine.node.task_def("look"))
    model, tool = Gauge(calls(("look", {}))), Gauge({})
    mock.brain = lambda body: "Done" if body["messages"][-1]["role"] == "tool" else model
    mock.tools["look"] = tool
    agent = config(http(mock, "look"))
    ids = [await start(servers[n % len(servers)], agent) for n in range(12)]
    for name, gauge in ((MODEL, model), ("look", tool)):
        await until_statuses(servers[0], ids, name, running=2, queued=10)
        await eventually(lambda gauge=gauge: gauge.now == 2)
        assert not (await servers[0].get(f"/agent/{ids[-1]}/status")).get("missingWorkers")
        for queue in (MODEL, "HTTP"):  # a request may hold secrets, and is the server's to make
            assert await servers[0].get(f"/tasks/poll/batch/{queue}", timeout=0) == []
        gauge.release()
    ends = await asyncio.gather(*(ended(servers[0], id) for id in ids))
    assert {end["status"] for end in ends} == {"COMPLETED"}
    assert (model.most, tool.most, len(mock.tool_calls)) == (2, 2, 12)


async def test_model_and_tool_calls_keep_to_a_limit(server, mock):
    await check_two_at_a_time([server], mock)


@pytest.mark.full
async def test_agents_on_two_nodes_share_a_limit(postgres_db, mock):
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        await check_two_at_a_time([one, other], mock)


async def test_a_judge_counts_against_the_models_rate_limit(server, mock):
    await define(server, MODEL, **HOURLY)
    mock.script("An answer")
    judge = {"name": "kind", "guardrailType": "llm", "policy": "Be kind", "position": "output"}
    id = await start(server, config(guardrails=[judge | {"model": "openai/test"}]))
    await eventually(lambda: mock.requests)
    await until_statuses(server, [id], MODEL, running=0, queued=1)
    assert [c["kind"] for c in (await server.get(f"/workflow/{id}/why"))["causes"]] == ["limit"]


async def test_an_agent_as_a_tool_keeps_to_a_limit(server, mock):
    await define(server, "clerk", concurrentExecLimit=1)
    mock.script(calls(*[("clerk", {"request": "File it"})] * 2), filing := Held("1"), "2", "Done")
    id = await start(server, child("lead", as_tool(child("clerk"))))
    await until_statuses(server, [id], "clerk", running=1, queued=1)
    filing.release()
    assert (await ended(server, id))["status"] == "COMPLETED"


async def test_a_call_that_waits_for_a_top_up_lends_its_slot(server, mock):
    await define(server, MODEL, concurrentExecLimit=1)
    mock.script(calls(("look", {})), "Free", other := Held("Other"), "Done")
    budget = {"maxModelCalls": 1, "onLimit": "ask"}
    id = await start(server, config(http(mock, "look")), budget=budget)
    pause = await next_pause(server, id)
    assert (await run(server, config()))["status"] == "COMPLETED"
    await start(server, config())
    await other.reached.wait()
    await answer(server, pause, response={"maxModelCalls": 1})
    await until_statuses(server, [id], MODEL, running=0, queued=1)
    other.release()
    assert (await ended(server, id))["status"] == "COMPLETED"


@pytest.mark.parametrize("kind", ["HUMAN", "WAIT", "PULL_WORKFLOW_MESSAGES"])
async def test_waits_keep_to_a_limit(server, kind):
    await define(server, "wait", concurrentExecLimit=1)
    first, second = [await server.start([task("wait", kind)]) for _ in range(2)]
    await until_statuses(server, [first, second], "wait", running=1, queued=1)
    await server.call("DELETE", f"/workflow/{first}")
    await until_statuses(server, [second], "wait", running=1, queued=0)
    pulls = kind == "PULL_WORKFLOW_MESSAGES"
    path = f"/workflow/{second}/messages" if pulls else f"/tasks/{second}/wait/COMPLETED"
    await server.post(path, {})
    assert (await server.ended(second))["status"] == "COMPLETED"


async def test_a_dynamic_task_and_one_with_its_own_definition_keep_to_the_limit(db):
    @worker
    def work() -> dict:
        return {}

    dynamic = task("any", "DYNAMIC", {"which": "work"}, dynamicTaskNameParam="which")
    async with Server(db, functions=load_workers([work])) as server:
        await define(server, "work", **HOURLY)
        await server.ended(await server.start([task("work")]))
        specs = (dynamic, task("work", taskDefinition={"retryCount": 0}))
        ids = [await server.start([spec]) for spec in specs]
        await until_statuses(server, ids, "work", running=0, queued=2)
        for id in ids:
            causes = (await server.get(f"/workflow/{id}/why"))["causes"]
            assert [cause["kind"] for cause in causes] == ["limit"]

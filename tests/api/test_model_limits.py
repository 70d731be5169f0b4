"""Limits that are named after a model, and the queue in front of one that answers 429."""

import asyncio
import json

import pytest

import tenuto
from tenuto.model.errors import InvalidError
from tests.api.test_agent_limits import HOURLY, Gauge, define
from tests.support.agents import Held, config, ended, run, start
from tests.support.api import eventually, task
from tests.support.commands import tenuto as command
from tests.support.mock import failure
from tests.support.servers import Server

ASK = {"llmProvider": "OpenAI", "model": "test", "userInput": "Hello"}
SHOP = """
import tenuto
clerk = tenuto.Agent("clerk", model=tenuto.Model("scripted/demo", concurrency=2))
"""


def ask(**fields):
    return task("ask", "LLM_CHAT_COMPLETE", ASK, **fields)


async def limits_on(server, id):
    causes = (await server.get(f"/workflow/{id}/why"))["causes"]
    return [cause["message"] for cause in causes if cause["kind"] == "limit"]


async def check_two_at_a_time(servers, mock):
    first = servers[0]
    await define(first, "openai/test", concurrentExecLimit=2)
    await define(first, "LLM_CHAT_COMPLETE", concurrentExecLimit=5)
    await eventually(lambda: servers[-1].app.engine.node.task_def("LLM_CHAT_COMPLETE"))
    gauge = Gauge("Done")
    mock.brain = lambda body: gauge if body["model"] == "test" else "Free"
    ids = [await start(server, config()) for server in servers * 3]
    await eventually(lambda: gauge.now == 2)
    ids.append(await servers[-1].start([ask()]))
    assert await limits_on(first, ids[-1]) == [
        "Held by the concurrentExecLimit of 2 on 'openai/test'"
    ]
    assert (await run(first, config(model="openai/other")))["status"] == "COMPLETED"
    gauge.release()
    await eventually(lambda: len(mock.requests) == len(ids) + 1 and not gauge.now)
    assert gauge.most == 2


async def test_agents_and_model_tasks_share_a_models_limit(server, mock):
    await check_two_at_a_time([server], mock)


@pytest.mark.full
async def test_two_nodes_share_a_models_limit(postgres_db, mock):
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        await check_two_at_a_time([one, other], mock)


async def test_a_judge_keeps_to_the_rate_of_its_own_model(server, mock):
    await define(server, "openai/judge", **HOURLY)
    mock.brain = lambda body: '{"passed": true}'
    judge = {"name": "kind", "guardrailType": "llm", "policy": "Be kind", "position": "output"}
    agent = config(guardrails=[judge | {"model": "openai/judge"}])
    await run(server, agent)
    id = await start(server, agent)
    [message] = await eventually(lambda: limits_on(server, id))
    assert message == "Held by the rateLimitPerFrequency of 1 on 'openai/judge'"
    assert [request["model"] for request in mock.requests] == ["test", "judge", "test"]


@pytest.mark.full
async def test_a_queued_call_uses_neither_its_deadline_nor_a_retry(server, mock):
    refusal = Held(failure(429, "Slow down", {"Retry-After": "2"}))
    mock.script(refusal, "Other", "Done")
    strict = {"name": "ask", "retryCount": 0, "responseTimeoutSeconds": 1}
    id = await server.start([ask(taskDefinition=strict)])
    await refusal.reached.wait()
    await run(server, config())
    refusal.release()
    [message] = await eventually(lambda: limits_on(server, id))
    assert message.startswith("Queued for 'OpenAI/test'")

    async def over():
        workflow = await server.workflow(id)
        return workflow["status"] != "RUNNING" and workflow["tasks"]

    [only] = await eventually(over)
    assert (only["status"], only["outputData"]["result"]) == ("COMPLETED", "Done")


@pytest.mark.full
async def test_a_stop_hands_queued_calls_on(sqlite_db, mock):
    mock.script(failure(429, "Slow down", {"Retry-After": "30"}), "Done")
    async with Server(sqlite_db, mock.env) as server:
        await server.start([ask(retryCount=0)])
        await eventually(lambda: mock.requests)
        id = await start(server, config(), budget={"maxModelCalls": 1})
        await eventually(lambda: limits_on(server, id))
        await asyncio.wait_for(server.app.drain(), 10)
    async with Server(sqlite_db, mock.env) as server:
        assert (await ended(server, id))["status"] == "COMPLETED"


async def test_the_client_registers_the_limits_of_every_model_below_an_agent(server):
    def limited(name):
        return tenuto.Model(f"Scripted/{name}", per_minute=500)

    agent = tenuto.Agent(
        "lead",
        model=[limited("first"), limited("second"), tenuto.Model("scripted/free")],
        tools=[tenuto.Agent("tool", model=limited("tool"))],
        agents=[tenuto.Agent("member", model=limited("member"))],
        guardrails=[tenuto.Guardrail.llm("Be kind", model=limited("judge"))],
    )
    async with tenuto.Tenuto(server.url) as client:
        await client.start(agent, "Go")
    stored = {each["name"]: each for each in await server.get("/metadata/taskdefs")}
    assert stored.keys() == {
        f"scripted/{n}" for n in ("first", "second", "tool", "member", "judge")
    }
    one = await server.get("/metadata/taskdefs/scripted%2Ffirst")
    assert (one["rateLimitPerFrequency"], one["rateLimitFrequencyInSeconds"]) == (500, 60)
    with pytest.raises(InvalidError, match="'scripted/member' is given two different limits"):
        agent.replace(model=tenuto.Model("scripted/member", concurrency=1))
    with pytest.raises(InvalidError, match="`concurrency` must be a whole number from 1"):
        tenuto.Model("openai/test", concurrency=0)


@pytest.mark.full
async def test_deploy_takes_task_definitions_and_a_modules_limits(server, tmp_path):
    (tmp_path / "limits.json").write_text(json.dumps({"name": "openai/test"} | HOURLY))
    (tmp_path / "shop.py").write_text(SHOP)
    env = {"CONDUCTOR_SERVER_URL": f"{server.url}/api"}
    deployed = await command("deploy", "shop.py", "limits.json", env=env, cwd=tmp_path)
    assert deployed.stdout.splitlines() == [
        "Deployed task scripted/demo",
        "Deployed task openai/test",
        "Deployed agent clerk, version 1",
    ]
    assert len(await server.get("/metadata/taskdefs")) == 2


@pytest.mark.parametrize("given", [lambda path: path, lambda path: [path]])
async def test_workers_may_be_a_path(tmp_path, given):
    (path := tmp_path / "limited_shop.py").write_text(SHOP)
    async with tenuto.Tenuto(workers=given(path)) as client:
        assert client._app.engine.node.task_def("scripted/demo").concurrent_exec_limit == 2

"""Removing a run or a conversation removes all that only it used."""

import asyncio

import pytest

from tenuto.services.retention import Retention
from tests.support import agents
from tests.support.api import agent_task, by_ref, task
from tests.support.media import PDF, PNG, data_uri
from tests.support.mock import calls
from tests.support.servers import Server

PASS = task("pass", "NOOP")


@pytest.fixture
async def server(any_db, mock):
    mock.brain = lambda request: "Done"
    async with Server(any_db, mock.env) as server:
        yield server


async def run_with(server, file, instructions="Read it", **fields):
    config = agents.config(instructions=instructions)
    id = await agents.start(server, config, media=[data_uri(file)], **fields)
    [reference] = (await server.ended(id))["input"]["media"]
    return id, reference


async def is_served(server, reference):
    async with server.http.get(f"{server.url}/api/media/{reference}") as response:
        return {200: True, 404: False}[response.status]


async def is_defined(server, text):
    rows = await server.app.engine.store.select("SELECT body FROM definitions")
    return any(text.encode() in body for (body,) in rows)


@pytest.mark.parametrize("order", [1, -1], ids=["run first", "conversation first"])
async def test_a_file_goes_with_the_last_of_its_run_and_its_conversation(server, order):
    id, file = await run_with(server, PDF, "A private brief", sessionId="s")
    first, last = [f"/agent/executions/{id}/record", "/agent/sessions/s"][::order]

    await server.call("DELETE", first)
    assert await is_served(server, file)
    await server.call("DELETE", last)

    assert not await is_served(server, file)
    assert not await is_defined(server, "A private brief")


async def test_what_another_run_or_a_name_uses_stays(server):
    await server.post("/agent/deploy", {"agentConfig": agents.config(instructions="Named")})
    named, own = await run_with(server, PDF, "Named")
    (first, shared), (second, _) = [await run_with(server, PNG, "Shared") for _ in range(2)]

    for id in (named, first):
        await server.call("DELETE", f"/workflow/{id}/remove")

    assert (await is_served(server, own), await is_served(server, shared)) == (False, True)
    assert await is_defined(server, "Named") and await is_defined(server, "Shared")
    await server.call("DELETE", f"/workflow/{second}/remove")
    assert not await is_served(server, shared) and not await is_defined(server, "Shared")


async def test_a_start_beside_the_removal_of_its_definitions_last_run_keeps_it(server):
    last = await server.start([PASS])
    for _ in range(20):
        removal = server.call("DELETE", f"/workflow/{last}/remove")
        _, last = await asyncio.gather(removal, server.start([PASS]))
        assert await is_defined(server, "NOOP")


async def test_a_deleted_conversation_leaves_the_runs_that_continued_it(server):
    first = await agents.start(server, agents.config(), prompt="My pin is 4711", sessionId="s")
    await server.ended(first)
    second = await agents.start(server, agents.config(), prompt="Thanks", sessionId="s")
    assert "My pin" in str(await server.ended(second))

    await server.call("DELETE", "/agent/sessions/s")

    assert "My pin" not in str(await server.ended(second))


def child(*tasks):
    parameters = {"name": "child", "workflowDefinition": {"name": "child", "tasks": list(tasks)}}
    return task("child", "SUB_WORKFLOW", subWorkflowParam=parameters)


async def stored(server):
    return {id for (id,) in await server.app.engine.store.select("SELECT id FROM executions")}


async def test_a_workflow_takes_its_children_and_agents_but_not_what_it_set_free(server):
    await server.post("/metadata/workflow", {"name": "free", "tasks": [PASS]})
    agent = agent_task(agentConfig=agents.config(instructions="A private brief"), prompt="Go")
    free = task("go", "START_WORKFLOW", {"startWorkflow": {"name": "free"}})
    id = await server.start([free, child(agent, child(task("work")))])
    await server.poll("work")
    started = by_ref(await server.workflow(id))["go"]["outputData"]["workflowId"]
    assert len(await stored(server)) == 5

    await server.call("DELETE", f"/workflow/{id}/terminate-remove")

    assert await stored(server) == {started}
    assert not await is_defined(server, "A private brief")


async def test_a_budgets_run_stays_while_a_run_under_it_is_live(server, mock):
    chat = {"llmProvider": "openai", "model": "test", "userInput": "Hello"}
    later = [task("gate"), *(task(ref, "LLM_CHAT_COMPLETE", chat) for ref in ("last", "over"))]
    job = [task("go", "START_WORKFLOW", {"startWorkflow": {"name": "later"}})]
    for name, tasks in {"later": later, "job": job}.items():
        await server.post("/metadata/workflow", {"name": name, "tasks": tasks})
    mock.script(calls(("job", {"request": "Go"})))
    tool = {"name": "job", "toolType": "agent_tool", "config": {"workflowName": "job"}}
    id = (await agents.run(server, agents.config(tool), budget={"maxModelCalls": 3}))["executionId"]
    gate, before = await server.poll("gate"), await stored(server)

    assert (await server.send("DELETE", f"/workflow/{id}/remove")).status == 409
    await Retention(server.app.engine, "1s", "").sweep(server.app.engine.store.now() + 10_000)
    assert await stored(server) == before

    await server.report(gate)
    run = await server.ended(gate["workflowInstanceId"])
    assert by_ref(run)["last"]["status"] == "COMPLETED"
    assert "allows no more model calls" in run["reasonForIncompletion"]
    await server.call("DELETE", f"/workflow/{id}/remove")

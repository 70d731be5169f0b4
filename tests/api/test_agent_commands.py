"""An operator's commands on agent runs, asked of the run or of the workflow that owns it."""

import pytest

from tests.support import agents
from tests.support.api import agent_task, by_ref, task
from tests.support.mock import calls, failure
from tests.support.servers import Server

WITH_TOOL = agents.config(agents.worker("look"))


async def final_events(server, id):
    events = await agents.all_events(server, id)
    return [event["type"] for event in events if event["type"] in ("done", "error")]


async def test_a_paused_agent_makes_no_call_until_resumed(server, mock):
    mock.script(calls(("look", {})), "Done")
    id = await agents.start(server, WITH_TOOL)
    polled = await server.poll("look")
    await server.call("PUT", f"/workflow/{id}/pause")
    await server.report(polled)
    assert len((await server.workflow(id))["tasks"]) == 2
    await server.call("PUT", f"/workflow/{id}/resume")
    assert (await agents.ended(server, id))["output"]["result"] == "Done"


@pytest.mark.parametrize("asked_of", ["run", "owner"])
async def test_retry_goes_on_from_the_step_that_failed(server, mock, asked_of):
    mock.script(calls(("look", {})), failure(401), "Done")
    await server.post("/agent/deploy", {"agentConfig": WITH_TOOL})
    policy = {"taskDefinition": {"name": "agent", "retryCount": 1, "retryDelaySeconds": 0}}
    owner = await server.start([agent_task(name="helper", prompt="Go") | policy])
    polled = await server.poll("look")
    await server.report(polled, output={"seen": 1})
    id, failed = polled["workflowInstanceId"], await server.ended(owner)
    assert await final_events(server, id) == ["error"]

    await server.post(f"/workflow/{id if asked_of == 'run' else owner}/retry")
    assert await final_events(server, id) == ["done"]
    output = by_ref(await server.ended(owner))["agent"]["outputData"]
    assert (output["executionId"], output["text"]) == (id, "Done")
    assert output["agentStartTime"] >= failed["endTime"]
    assert [agents.results(request) for request in mock.requests] == [[], *[[{"seen": 1}]] * 2]


async def test_retry_brings_back_the_question_that_a_failure_cancelled(server, mock):
    mock.script(calls(("ask", {"question": "Which?"})), "Done")
    await server.post("/agent/deploy", {"agentConfig": agents.config(agents.human())})
    answer = agent_task("answer", executionId="${agent.output.executionId}", prompt="Blue")
    steps = [agent_task(name="helper", prompt="Go"), task("a", retryCount=0), answer]
    owner = await server.start(steps)
    await server.report(await server.poll("a"), "FAILED")
    await server.post(f"/workflow/{owner}/retry")
    await server.report(await server.poll("a"))
    assert by_ref(await server.ended(owner))["answer"]["outputData"]["text"] == "Done"
    assert len(mock.requests) == 2


async def test_restarting_the_owner_cancels_its_waiting_run_and_starts_another(server, mock):
    mock.script(calls(("ask", {"question": "Which?"})), "Done")
    await server.post("/agent/deploy", {"agentConfig": agents.config(agents.human())})
    owner = await server.start([agent_task(name="helper", prompt="Go")])
    first = by_ref(await server.ended(owner))["agent"]["outputData"]["executionId"]
    await server.post(f"/workflow/{owner}/restart")
    second = by_ref(await server.ended(owner))["agent"]["outputData"]
    assert (second["executionId"] != first, second["text"]) == (True, "Done")
    assert (await server.agent(first))["status"] == "TERMINATED"


async def test_a_restarted_agent_begins_with_an_empty_history(server, mock):
    mock.script(calls(("look", {})), "First", "Second")
    id = await agents.start(server, WITH_TOOL)
    await server.report(await server.poll("look"))
    await agents.ended(server, id)
    await server.post(f"/workflow/{id}/restart")
    assert (await agents.ended(server, id))["output"]["result"] == "Second"
    await server.restart()
    assert mock.requests[2]["messages"] == mock.requests[0]["messages"]
    assert [event["type"] for event in await agents.all_events(server, id)] == ["thinking", "done"]
    await server.call("DELETE", f"/workflow/{id}/remove")
    assert (await server.send("GET", f"/agent/{id}/status")).status == 404


@pytest.mark.full
async def test_no_node_takes_a_removed_run_for_the_next_with_its_id(postgres_db, mock):
    mock.script("First", "Second")
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        id = await agents.start(one, agents.config(), idempotencyKey="same")
        assert (await agents.ended(other, id))["output"]["result"] == "First"
        await one.call("DELETE", f"/workflow/{id}/remove")
        assert await agents.start(one, agents.config(), idempotencyKey="same") == id
        await agents.ended(one, id)
        assert (await agents.ended(other, id))["output"]["result"] == "Second"

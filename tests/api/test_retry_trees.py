"""A retry carries the whole tree on, or is refused with the reason."""

import pytest

from tests.support import agents
from tests.support.api import agent_task, task
from tests.support.children import child_of, once, sub
from tests.support.mock import calls, failure
from tests.support.teams import as_tool, asked_of, child
from tests.support.workflows import fork


async def refusal(server, id, command="retry"):
    before = await server.workflow(id)
    reply = await server.send("POST", f"/workflow/{id}/{command}", {})
    assert (reply.status, await server.workflow(id)) == (409, before)
    return reply.body["message"]


def team(strategy, *members):
    return {"name": "team", "strategy": strategy, "agents": list(members)}


async def members_of(server, id):
    tasks = (await server.workflow(id))["tasks"]
    return [each["subWorkflowId"] for each in tasks if "subWorkflowId" in each]


@pytest.mark.parametrize("above", ["nothing", "AGENT", "SUB_WORKFLOW", "team"])
async def test_a_run_that_was_stopped_and_terminated_is_not_retried(server, mock, above):
    mock.script(calls(("pay", {})))
    payer = child("payer", agents.worker("pay"))
    await server.post("/agent/deploy", {"agentConfig": payer})
    if above == "nothing":
        top = await agents.start(server, payer)
    elif above == "team":
        top = await agents.start(server, team("sequential", payer))
    else:
        inputs, param = (
            {"agentType": "conductor", "name": "payer", "prompt": "Go"},
            {"name": "payer"},
        )
        fields = {"subWorkflowParam": param} if above == "SUB_WORKFLOW" else {}
        top = await server.start([task("payer", above, inputs, **fields)])
    id = (await server.poll("pay"))["workflowInstanceId"]
    if above in ("AGENT", "SUB_WORKFLOW"):
        await child_of(server, top, "payer")
    await server.post(f"/agent/{top if above == 'team' else id}/stop")
    await server.call("DELETE", f"/workflow/{top}")
    await server.ended(id)
    assert "was stopped" in await refusal(server, id)
    assert "was stopped" in await refusal(server, top)


async def test_a_team_goes_on_past_a_stopped_member_without_repeating_its_call(server, mock):
    mock.script(calls(("pay", {})), "Written")
    members = child("payer", agents.worker("pay")), child("writer")
    id = await agents.start(server, team("sequential", *members))
    payer = (await server.poll("pay"))["workflowInstanceId"]
    await server.post(f"/agent/{payer}/stop")
    await server.call("DELETE", f"/workflow/{id}")
    await server.post(f"/workflow/{id}/retry")
    assert (await agents.ended(server, id))["output"]["result"] == "Written"
    assert [each["taskType"] for each in (await server.ended(payer))["tasks"]].count("pay") == 1


@pytest.mark.parametrize("command", ["retry", "restart"])
async def test_reopening_a_member_carries_on_its_team_and_the_workflow_above(server, mock, command):
    mock.script("Found", failure(401), failure(401), "Written")
    config = team("sequential", child("scout"), child("writer"))
    await server.post("/agent/deploy", {"agentConfig": config})
    owner = await server.start([agent_task(name="team", prompt="Go") | {"retryCount": 0}])
    _, writer = await members_of(server, (await server.ended(owner))["tasks"][0]["subWorkflowId"])
    for status in ("FAILED", "COMPLETED"):
        await server.post(f"/workflow/{writer}/{command}")
        assert (done := await server.ended(owner))["status"] == status
    assert (done["output"]["text"], len(asked_of(mock, "scout"))) == ("Written", 1)


async def test_one_retry_reopens_all_the_members_that_failed(server, mock):
    mock.brain = held = agents.Held(failure(401))
    id = await agents.start(server, team("parallel", child("a"), child("b")))
    await server.workflow(id, lambda _: len(mock.requests) == 2)
    await server.call("PUT", f"/workflow/{id}/pause")
    held.release()
    members = await members_of(server, id)
    for member in members:
        await server.workflow(member, lambda run: run["tasks"][0]["status"] != "IN_PROGRESS")
        await server.call("PUT", f"/workflow/{member}/resume")
    await server.workflow(id, lambda run: [t["status"] for t in run["tasks"]].count("FAILED") == 2)
    await server.call("PUT", f"/workflow/{id}/resume")
    await server.ended(id)
    mock.brain = lambda _: "Done"
    await server.post(f"/workflow/{members[1]}/retry")
    assert (await agents.ended(server, id))["status"] == "COMPLETED"


@pytest.mark.parametrize("asked_of", ["parent", "child"])
async def test_no_finished_step_of_a_sibling_is_done_again(server, asked_of):
    branches = [sub("a", once("flaky"))], [sub("b", task("pay"), task("ship"))]
    id = await server.start(fork("f", *branches))
    await server.report(await server.poll("pay"))
    sibling = await child_of(server, id, "b")
    await server.report(flaky := await server.poll("flaky"), "FAILED")
    await server.ended(sibling)
    await server.post(
        f"/workflow/{id if asked_of == 'parent' else flaky['workflowInstanceId']}/retry"
    )
    for ref in ("flaky", "ship"):
        await server.report(await server.poll(ref))
    assert (await server.ended(id))["status"] == "COMPLETED"
    assert await child_of(server, id, "b") == sibling


async def test_a_child_is_not_reopened_for_a_parent_that_no_longer_waits(server):
    id = await server.start([sub("s", sub("t", once("work")), optional=True), task("next")])
    await server.report(work := await server.poll("work"), "FAILED")
    following, grandchild = await server.poll("next"), work["workflowInstanceId"]
    assert f"{id}, which it worked for, has gone on" in await refusal(server, grandchild)
    await server.report(following)
    for command in ("retry", "restart", "rerun"):
        assert "has completed" in await refusal(server, grandchild, command)


async def test_a_child_that_another_has_replaced_is_not_reopened(server):
    policy = {"name": "s", "retryCount": 1, "retryDelaySeconds": 0}
    id = await server.start([sub("s", once("work"), taskDefinition=policy)])
    await server.report(first := await server.poll("work"), "FAILED")
    await server.report(await server.poll("work"), "FAILED")
    await server.ended(id)
    assert "has gone on without it" in await refusal(server, first["workflowInstanceId"])


async def test_the_run_of_an_optional_agent_task_is_not_retried_for_nobody(server, mock):
    mock.script(failure(401))
    await server.post("/agent/deploy", {"agentConfig": agents.config()})
    spec = agent_task(name="helper", prompt="Go") | {"retryCount": 0, "optional": True}
    done = await server.ended(await server.start([spec]))
    assert "has completed" in await refusal(server, done["tasks"][0]["subWorkflowId"])


async def test_an_agent_as_a_tool_is_not_begun_again_once_it_has_called_its_own(server, mock):
    mock.script(calls(("payer", {})), calls(("pay", {})), failure(400, "No more"), "Sorry")
    payer = as_tool(child("payer", agents.http(mock, "pay")), retryDelaySeconds=0)
    done = await agents.run(server, agents.config(payer))
    assert (done["output"]["result"], len(mock.tool_calls)) == ("Sorry", 1)
    assert "No more" in agents.results(mock.requests[3])[0]["error"]
    (failed,) = await members_of(server, done["executionId"])
    assert "has completed" in await refusal(server, failed)

"""Replay of runs that an operator has reopened."""

import pytest

from tenuto.model.errors import InvalidError
from tests.support.agents import Held, config, ended, http, human, run, start, worker
from tests.support.api import agent_task, task
from tests.support.mock import calls, failure
from tests.support.recordings import exported, replay, replays_alike
from tests.support.teams import child


async def test_an_agent_replays_through_its_retries_and_from_its_restart(server, mock):
    mock.script(calls(("pay", {})), failure(400), failure(400), "Paid", failure(400), "Again")
    agent = config(http(mock, "pay"))
    id = (await run(server, agent))["executionId"]
    for command, requests in [("retry", 4), ("retry", 5), ("restart", 1), ("retry", 2)]:
        await server.post(f"/workflow/{id}/{command}")
        await ended(server, id)
        assert (await replays_alike(server, id)).requests == requests
    document = await exported(server, id)
    assert (await replay(document, agent | {"instructions": "New"})).difference
    document["runs"][0]["outcome"]["output"]["result"] = "Other"
    assert "outcome differs" in (await replay(document)).difference.summary


async def test_calls_that_were_terminated_are_taken_up_again(server, mock):
    mock.script(calls(("ask", {"question": "Who?"}), ("find", {})), "Done")
    id = await start(server, config(human(), worker("find")))
    await server.agent(id)
    await server.call("DELETE", f"/workflow/{id}")
    await server.post(f"/workflow/{id}/retry")
    await server.post(f"/agent/{id}/signal", {"message": "Hurry"})
    await server.post(f"/agent/{id}/respond", {"response": "Ann"})
    await server.report(await server.poll("find"))
    await ended(server, id)
    assert (await replays_alike(server, id)).requests == 5


async def test_an_unknown_outcome_is_asked_about_after_the_retry(server, mock):
    mock.script(calls(("charge", {})), "Done")
    held = mock.tools["charge"] = Held({})
    id = await start(server, config(http(mock, "charge") | {"onUnknownOutcome": "fail"}))
    await held.reached.wait()
    await server.restart()
    await ended(server, id)
    await server.post(f"/workflow/{id}/retry")
    await server.post(f"/agent/{id}/respond", {"happened": True})
    await ended(server, id)
    assert (await replays_alike(server, id)).requests == 4


async def test_a_retry_reaches_a_workflows_team_and_its_member(server, mock):
    mock.script("One", failure(400), "Two")
    team = config(strategy="sequential", agents=[child("a"), child("b")])
    id = await server.start([agent_task(agentConfig=team, prompt="Go")])
    assert (await server.ended(id))["status"] == "FAILED"
    await server.post(f"/workflow/{id}/retry")
    assert (await server.ended(id))["status"] == "COMPLETED"
    assert (await replays_alike(server, id)).runs == 4


async def test_a_workflow_replays_until_it_is_rerun_from_a_task(server):
    inner = {"name": "inner", "workflowDefinition": {"name": "inner", "tasks": [task("left")]}}
    branches = [[task("sub", "SUB_WORKFLOW", subWorkflowParam=inner)], [task("right")]]
    fork = task("fork", "FORK_JOIN", forkTasks=branches)
    id = await server.start([fork, task("join", "JOIN", joinOn=["sub", "right"])])
    for command in ("restart", "retry"):
        await server.report(await server.poll("left"), "FAILED_WITH_TERMINAL_ERROR")
        await server.ended(id)
        await server.post(f"/workflow/{id}/{command}")
    await server.report(await server.poll("left"))
    await server.report(right := await server.poll("right"))
    assert (await server.ended(id))["status"] == "COMPLETED"
    assert (await replays_alike(server, id)).requests == 5
    await server.post(f"/workflow/{id}/rerun", {"reRunFromTaskId": right["taskId"]})
    with pytest.raises(InvalidError, match=f"Run {id} cannot be replayed: .* rerun it from a task"):
        await replay(await exported(server, id))


async def test_a_long_retry_after_leads_to_the_next_model_again(server, mock):
    mock.script(failure(429, headers={"Retry-After": "50"}), "Hello")
    agent = config(metadata={"tenuto": {"fallbackModels": ["openai/second"]}})
    id = (await run(server, agent))["executionId"]
    assert [request["model"] for request in mock.requests] == ["test", "second"]
    await replays_alike(server, id)


async def test_a_fork_is_exported_and_its_replay_is_refused(server, mock):
    mock.script(calls(("pay", {})), "Paid", "Paid again")
    id = (await run(server, config(http(mock, "pay"))))["executionId"]
    fork = (await server.post(f"/agent/{id}/fork", {"at": "helper_llm__2"}))["executionId"]
    await ended(server, fork)
    with pytest.raises(InvalidError, match=f"Run {fork} cannot be replayed: it is part of a fork"):
        await replay(await exported(server, fork))
    await replays_alike(server, id)

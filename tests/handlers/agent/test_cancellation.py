import pytest

from tenuto.model.errors import UnavailableError
from tenuto.services.agents.agents import Agents
from tests.handlers.agent.scenes import (
    ASKER,
    HELPER,
    Held,
    asks,
    ended_run,
    forked,
    never,
    release_person,
    resuming,
    run_count,
    starting,
    under_way,
    with_policy,
)
from tests.support.api import by_ref, eventually, task
from tests.support.mock import calls

PERSON = task("person", "HUMAN")


def stop(status="TERMINATED"):
    return task("stop", "TERMINATE", {"terminationStatus": status})


async def terminate(server, workflow_id):
    await server.call("DELETE", f"/workflow/{workflow_id}")


async def cancels_are_done(server, workflow_id):
    def done(run):
        return not run.is_live and not any(task.owes_cancel for task in run.tasks.values())

    await eventually(lambda: server.app.engine.read(workflow_id, done))


async def test_terminating_the_workflow_cancels_the_run(server, mock):
    mock.script(never)
    workflow_id = await server.start([starting()])
    run_id = (await under_way(server, workflow_id))["executionId"]

    await terminate(server, workflow_id)

    run = await ended_run(server, run_id)
    assert run["status"] == "TERMINATED"
    assert workflow_id in run["reasonForIncompletion"]
    assert (await server.task(workflow_id, "agent"))["status"] == "CANCELED"


@pytest.mark.parametrize("status", ["TERMINATED", "COMPLETED"])
async def test_a_terminate_task_cancels_the_run_beside_it(server, mock, status):
    mock.script(never)
    workflow_id = await server.start(forked([starting()], [PERSON, stop(status)]))
    run_id = (await under_way(server, workflow_id))["executionId"]

    await release_person(server, workflow_id)

    assert (await ended_run(server, run_id))["status"] == "TERMINATED"
    assert (await server.task(workflow_id, "agent"))["status"] == "CANCELED"


async def test_an_immediate_terminate_task_starts_no_run(server, mock):
    workflow_id = await server.start(forked([starting()], [stop()]))

    await cancels_are_done(server, workflow_id)

    assert (await server.task(workflow_id, "agent"))["status"] == "CANCELED"
    assert await run_count(server, status="RUNNING") == len(mock.requests) == 0


async def test_a_timeout_with_a_retry_keeps_the_run(server, mock):
    answer = Held("Done")
    mock.script(answer)
    spec = with_policy(starting(), timeoutSeconds=1, timeoutPolicy="RETRY", retryCount=5)
    workflow_id = await server.start([spec])
    await server.task(workflow_id, "agent", lambda task: task["retryCount"])

    answer.release()

    first, *_, last = (await server.ended(workflow_id))["tasks"]
    assert (first["status"], last["status"]) == ("TIMED_OUT", "COMPLETED")
    assert first["outputData"]["agentStartTime"] == last["outputData"]["agentStartTime"]
    assert len(mock.requests) == 1


async def test_a_last_timeout_cancels_the_run_though_the_workflow_goes_on(server, mock):
    mock.script(never)
    spec = with_policy(starting(), timeoutSeconds=1, timeoutPolicy="RETRY", retryCount=0)
    workflow_id = await server.start([spec | {"optional": True}, PERSON])

    run = await ended_run(server, (await under_way(server, workflow_id))["executionId"])

    assert run["status"] == "TERMINATED"
    assert (await server.workflow(workflow_id))["status"] == "RUNNING"


async def test_a_retry_that_has_not_begun_still_cancels_the_run(server, mock):
    mock.script(never)
    spec = with_policy(starting(), timeoutSeconds=1, timeoutPolicy="RETRY", retryDelaySeconds=600)
    workflow_id = await server.start([spec])
    run_id = (await under_way(server, workflow_id))["executionId"]
    await server.task(workflow_id, "agent", lambda task: task["retryCount"])

    await terminate(server, workflow_id)

    assert (await ended_run(server, run_id))["status"] == "TERMINATED"


@pytest.mark.parametrize(
    ("ending", "left"),
    [("TERMINATED", "TERMINATED"), ("FAILED", "TERMINATED"), ("COMPLETED", "RUNNING")],
)
async def test_a_waiting_run_outlives_only_a_parent_that_completes(server, mock, ending, left):
    mock.script(asks("Which city?"))
    workflow_id = await server.start([starting(agentConfig=ASKER), stop(ending)])

    await cancels_are_done(server, workflow_id)

    run_id = (await under_way(server, workflow_id))["executionId"]
    assert (await server.agent(run_id))["status"] == left


async def test_only_the_present_owner_cancels_a_run(server, mock):
    mock.script(asks("Which city?"), never)
    first = await server.start([starting(agentConfig=ASKER), PERSON])
    await server.task(first, "person")
    run_id = (await under_way(server, first))["executionId"]
    heir = await server.start([resuming("Oslo", run_id)])
    await under_way(server, heir, "resume")

    await terminate(server, first)
    await cancels_are_done(server, first)
    assert (await server.get(f"/agent/{run_id}/status"))["status"] == "RUNNING"

    await terminate(server, heir)
    assert (await ended_run(server, run_id))["status"] == "TERMINATED"


async def test_a_cancel_that_is_owed_survives_a_restart(server, mock, monkeypatch):
    mock.brain = never
    workflow_id = await server.start([starting()])
    run_id = (await under_way(server, workflow_id))["executionId"]
    monkeypatch.setattr(server.app.engine.node.handlers["AGENT"], "cancel", lambda *_: never())
    await terminate(server, workflow_id)
    assert (await server.get(f"/agent/{run_id}/status"))["status"] == "RUNNING"

    await server.restart()

    assert (await ended_run(server, run_id))["status"] == "TERMINATED"


@pytest.mark.parametrize("ending", ["TERMINATED", "TIMED_OUT"])
async def test_no_orphans_after_cancel(server, mock, ending):
    mock.brain = lambda: calls(("look", {}))
    agent = HELPER | {"tools": [{"name": "look"}]}
    specs = [starting(f"agent{n}", agentConfig=agent) for n in range(50)]
    if ending == "TIMED_OUT":
        specs = [with_policy(spec, timeoutSeconds=1) for spec in specs]
    workflow_id = await server.start(forked(*([spec] for spec in specs)))
    if ending == "TERMINATED":
        await terminate(server, workflow_id)

    await cancels_are_done(server, workflow_id)

    workflow = await server.workflow(workflow_id)
    assert workflow["status"] == ending
    assert {by_ref(workflow)[f"agent{n}"]["status"] for n in range(50)} <= {"CANCELED", ending}
    assert await run_count(server, status="TERMINATED") == await run_count(server) == 50
    assert await server.get("/tasks/poll/batch/look", timeout=0) == []


async def test_a_task_that_gave_up_keeps_trying_to_cancel(server, mock, monkeypatch):
    mock.script(never)
    cancel, refusals = Agents.cancel, [UnavailableError("The runtime is down")] * 2

    async def status(*_):
        raise UnavailableError("The runtime is down")

    async def flaky_cancel(*arguments, **options):
        if refusals:
            raise refusals.pop()
        await cancel(*arguments, **options)

    monkeypatch.setattr(Agents, "status", status)
    monkeypatch.setattr(Agents, "cancel", flaky_cancel)

    await cancels_are_done(server, await server.start([starting(maxPollFailures=1)]))

    assert await run_count(server, status="TERMINATED") == 1

"""Runs whose workflow has ended. The worker that finds them never saw their tasks."""

import pytest

from tests.handlers.agent.scenes import ASKER, asks, ended_run, release_person
from tests.support.api import eventually, task
from tests.support.servers import Server


@pytest.fixture
async def runtime(tmp_path, mock):
    mock.brain = lambda: asks("Well?")
    async with Server(tmp_path / "runtime.db", mock.env) as runtime:
        yield runtime


async def paused_run(runtime, workflow_id, task_id):
    headers = {"Tenuto-Owner": f"{workflow_id}/{task_id}"}
    body = {"agentConfig": ASKER, "prompt": "Help"}
    id = (await runtime.post("/agent/start", body, headers=headers))["executionId"]
    await runtime.agent(id)
    return id


async def owned_run(server, runtime, **fields):
    workflow_id = await server.start([task("person", "HUMAN", **fields)])
    owner = await server.task(workflow_id, "person")
    return workflow_id, await paused_run(runtime, workflow_id, owner["taskId"])


async def test_only_runs_that_nobody_will_return_to_are_cancelled(server, runtime, start_worker):
    _, of_live = await owned_run(server, runtime)
    completed, of_completed = await owned_run(server, runtime)
    of_stranger = await paused_run(runtime, "another-servers-workflow", "task")
    await release_person(server, completed)
    terminated, of_terminated = await owned_run(server, runtime)
    failed, of_failed = await owned_run(server, runtime)
    gave_up, of_given_up = await owned_run(server, runtime, optional=True)
    start_worker(runtime=f"{runtime.url}/api")

    # One at a time, so that whole sweeps pass over the runs that are to be spared.
    await server.call("DELETE", f"/workflow/{terminated}")
    assert terminated in (await ended_run(runtime, of_terminated))["reasonForIncompletion"]
    await release_person(server, failed, status="FAILED_WITH_TERMINAL_ERROR")
    assert (await ended_run(runtime, of_failed))["status"] == "TERMINATED"
    await release_person(server, gave_up, status="FAILED")
    assert (await server.ended(gave_up))["status"] == "COMPLETED"
    assert (await ended_run(runtime, of_given_up))["status"] == "TERMINATED"

    for spared in (of_live, of_completed, of_stranger):
        assert (await runtime.agent(spared))["isWaiting"]


async def test_a_run_is_cancelled_when_its_workflow_goes_on_without_it(
    server, runtime, start_worker
):
    workflow_id = await server.start(
        [task("person", "HUMAN", optional=True), task("next", "HUMAN")]
    )
    id = await paused_run(
        runtime, workflow_id, (await server.task(workflow_id, "person"))["taskId"]
    )
    start_worker(runtime=f"{runtime.url}/api")
    await release_person(server, workflow_id, status="FAILED")
    assert (await ended_run(runtime, id))["status"] == "TERMINATED"
    assert (await server.workflow(workflow_id))["status"] == "RUNNING"


async def test_a_missing_runtime_is_named(tmp_path, start_worker, caplog):
    async with Server(tmp_path / "other.db", agents=False) as server:
        start_worker(server=f"{server.url}/api")
        await eventually(lambda: "name one with --runtime" in caplog.text)

"""What is particular to `tenuto worker`: it can die, and its runtime is a server of its own."""

import pytest

from tests.handlers.agent.scenes import (
    TERMINAL,
    Held,
    ended_run,
    never,
    run_count,
    starting,
    under_way,
    with_policy,
)
from tests.handlers.agent.workers import Relay, worker
from tests.support.api import by_ref, eventually
from tests.support.conductor import ConductorApi
from tests.support.servers import Server, ServerProcess


@pytest.fixture(
    params=[
        pytest.param("tenuto", marks=pytest.mark.full),
        pytest.param("conductor", marks=pytest.mark.conductor),
    ]
)
async def server(request, db):
    if request.param == "tenuto":
        server = Server(db, agents=False, remote_tasks=["AGENT"])
    else:
        server = request.getfixturevalue("conductor").client()
    async with server:
        yield server


@pytest.fixture
async def runtime(tmp_path, mock):
    async with ServerProcess(tmp_path / "runtime.db", mock.env) as runtime:
        yield runtime


def failures(relay):
    return [result["outputData"]["agentPollFailures"] for result in relay.results]


async def test_each_new_worker_carries_on_from_the_output_alone(server, runtime, mock):
    answer = Held("Done")
    mock.script(answer)
    async with Relay(server, runtime) as relay:
        workflow_id = await server.start([starting()])
        await eventually(lambda: len(relay.results) >= 3, 60)
        answer.release()
        [task] = (await server.ended(workflow_id))["tasks"]

    outputs = [result["outputData"] for result in relay.results]
    assert (task["status"], task["outputData"]["text"]) == ("COMPLETED", "Done")
    assert task["outputData"] == outputs[-1]
    assert len({(output["executionId"], output["agentStartTime"]) for output in outputs}) == 1
    assert len(mock.requests) == await run_count(runtime) == 1


async def test_a_worker_that_dies_holding_the_task_costs_no_second_run(server, runtime, mock):
    answer = Held("Done")
    mock.script(answer)
    spec = with_policy(starting(), responseTimeoutSeconds=3, retryCount=3)
    workflow_id = await server.start([spec])
    async with Relay(server, runtime):
        before = await under_way(server, workflow_id)
    await server.poll("AGENT")  # and never report
    answer.release()

    async def retried():
        if isinstance(server, ConductorApi):  # which is a minute late unless it is prodded
            await server.call("PUT", f"/workflow/decide/{workflow_id}")
        return (await server.task(workflow_id, "agent"))["retryCount"]

    await eventually(retried, 30)
    async with worker(server.url, runtime.url):
        first, *_, last = (await server.ended(workflow_id))["tasks"]

    assert (first["status"], last["status"]) == ("TIMED_OUT", "COMPLETED")
    assert last["outputData"]["agentStartTime"] == before["agentStartTime"]
    assert len(mock.requests) == await run_count(runtime) == 1


async def test_a_runtime_that_stays_away_reaches_the_poll_failure_cap(server, runtime, mock):
    mock.script(never)
    async with Relay(server, runtime) as relay:
        workflow_id = await server.start([with_policy(starting(maxPollFailures=3), retryCount=2)])
        before = await under_way(server, workflow_id)

        await runtime.halt()

        await eventually(lambda: 3 in failures(relay), 60)
        workflow = await server.ended(workflow_id)

    [task] = workflow["tasks"]
    assert (workflow["status"], task["status"]) == ("FAILED", TERMINAL)
    assert task["reasonForIncompletion"].startswith(
        "Conductor agent unreachable after 3 consecutive poll failures: "
    )
    assert task["outputData"] == before | {"agentPollFailures": 3}
    assert failures(relay)[-4:] == [0, 1, 2, 3]


async def test_a_runtime_that_comes_back_clears_the_count(server, runtime, mock):
    mock.script(never, "Done")
    async with Relay(server, runtime) as relay:
        workflow_id = await server.start([starting()])
        await under_way(server, workflow_id)
        await eventually(lambda: mock.requests)
        await runtime.halt()
        await eventually(lambda: 2 in failures(relay), 60)

        await runtime.boot()

        output = by_ref(await server.ended(workflow_id))["agent"]["outputData"]
    assert (output["text"], output["agentPollFailures"]) == ("Done", 0)


async def test_terminating_the_workflow_cancels_the_run(server, runtime, mock):
    mock.script(never)
    async with worker(server.url, runtime.url):
        workflow_id = await server.start([starting()])
        run_id = (await under_way(server, workflow_id))["executionId"]

        await server.call("DELETE", f"/workflow/{workflow_id}")

        run = await ended_run(runtime, run_id)
    assert run["status"] == "TERMINATED"
    assert workflow_id in run["reasonForIncompletion"]

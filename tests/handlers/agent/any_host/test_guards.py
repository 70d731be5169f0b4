"""The key, retries and the deadline."""

from tests.handlers.agent.scenes import (
    HELPER,
    TERMINAL,
    ended_run,
    never,
    outcome,
    run_count,
    starting,
    under_way,
    with_policy,
)
from tests.support.mock import failure


async def test_invariant_4_the_key_is_workflow_reference_and_iteration(server, runtime, mock):
    mock.script("Done")
    task = await outcome(server, starting("writer"))

    key = f"conductor-agent-{task['workflowInstanceId']}:writer:0"
    again = {"agentConfig": HELPER, "prompt": "Help", "idempotencyKey": key}

    assert (await runtime.post("/agent/start", again))["executionId"] == task["subWorkflowId"]
    assert await run_count(runtime) == 1


async def test_invariant_1_retries_find_the_same_run_and_start_time(server, runtime, mock):
    mock.script(failure(401))

    id = await server.start([with_policy(starting(), retryCount=2)])
    for retry in (1, 2):  # one wait each, since every invocation may need a new worker process
        await server.task(id, "agent", lambda task, retry=retry: task["retryCount"] >= retry)

    first, *retries = (await server.ended(id))["tasks"]
    assert [retry["outputData"] for retry in retries] == [first["outputData"]] * 2
    assert first["outputData"]["agentStartTime"]
    assert len(mock.requests) == await run_count(runtime) == 1


async def test_the_deadline_fails_the_task_and_cancels_the_run(server, runtime, mock):
    mock.script(never)

    task = await outcome(server, starting(maxDurationSeconds=2, pollIntervalSeconds=600))

    run = await ended_run(runtime, task["outputData"]["executionId"])
    assert (task["status"], task["retryCount"], run["status"]) == (TERMINAL, 0, "TERMINATED")
    assert task["reasonForIncompletion"] == (
        "AGENT exceeded max duration of 2s without the agent reaching a terminal state"
    )
    assert run["endTime"] >= run["startTime"] + 2000


async def test_a_deadline_spares_a_run_that_another_workflow_owns(server, runtime, mock):
    mock.script(never)
    output = await under_way(server, await server.start([starting(idempotencyKey="shared")]))

    hasty = await outcome(server, starting(idempotencyKey="shared", maxDurationSeconds=1))

    assert hasty["status"] == TERMINAL
    assert (await runtime.get(f"/agent/{output['executionId']}/status"))["status"] == "RUNNING"

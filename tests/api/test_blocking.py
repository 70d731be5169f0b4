"""Execute, signal and test: calls that wait for a run."""

import asyncio

import pytest

from tenuto.services.workflows import blocking
from tests.support.api import by_ref, task
from tests.support.children import named, register, sub


async def test_execute_and_signal_stop_at_each_wait_at_any_depth(server):
    waits = task("first", "WAIT"), task("second", "WAIT"), task("third", "WAIT")
    await register(server, "w", sub("s", *waits))
    first = await server.post("/workflow/execute/w/1?returnStrategy=BLOCKING_TASK", {})
    id, child = first["targetWorkflowId"], first["workflowId"]
    assert (first["referenceTaskName"], first["signalTimeout"], child != id) == (
        "first",
        False,
        True,
    )
    signal = f"/tasks/{id}/COMPLETED/signal"
    second = await server.post(f"{signal}/sync?returnStrategy=BLOCKING_WORKFLOW", {"n": 1})
    assert (second["workflowId"], by_ref(second)["first"]["outputData"]) == (child, {"n": 1})
    await server.post(signal, {})
    last = await server.post(f"{signal}/sync?returnStrategy=BLOCKING_TASK", {"n": 3})
    assert (last["status"], last["output"]["n"]) == ("COMPLETED", 3)
    assert (await server.send("POST", signal, {})).status == 200
    assert (await server.send("POST", f"{signal}/sync", {})).status == 404


@pytest.mark.parametrize(
    ("rest", "query", "status"),
    [
        ([], "", "COMPLETED"),
        ([task("w", "WAIT")], "", "RUNNING"),
        ([sub("s", task("w", "WAIT"))], "", "RUNNING"),
        ([task("b")], "&waitUntilTaskRef=a", "RUNNING"),
    ],
)
async def test_execute_is_told_of_what_it_waits_for(server, monkeypatch, rest, query, status):
    monkeypatch.setattr(blocking, "_RECHECK_SECONDS", 600)
    await register(server, "w", task("a"), *rest)
    reply = asyncio.create_task(server.post(f"/workflow/execute/w/1?waitForSeconds=60{query}", {}))
    await server.report(await server.poll("a"))
    assert (await asyncio.wait_for(reply, 15))["targetWorkflowStatus"] == status


async def test_mocks_stand_in_for_tasks_attempts_and_childrens_tasks(server):
    await register(server, "child", task("inner"))
    slow = task(
        "slow", optional=True, taskDefinition={"retryCount": 0, "responseTimeoutSeconds": 5}
    )
    await register(server, "w", task("a"), slow, named("s", "child"))
    mocks = {"a": [{"status": "FAILED"}, {"output": {"n": 1}}], "slow": [{"executionTime": 6000}]}
    below = {"s": {"taskRefToMockOutput": {"inner": [{"output": {"n": 2}}]}}}
    request = {"name": "w", "taskRefToMockOutput": mocks, "subWorkflowTestRequest": below}
    run = await server.post("/workflow/test", request)
    statuses = [task["status"] for task in run["tasks"]]
    assert statuses == ["FAILED", "COMPLETED", "COMPLETED_WITH_ERRORS", "COMPLETED"]
    assert (run["status"], run["output"]["n"]) == ("COMPLETED", 2)


async def test_a_test_stops_at_a_task_with_no_mock_and_calls_nothing(server, mock):
    call = task("call", "HTTP", {"http_request": {"uri": server.url + "/health", "method": "GET"}})
    await register(server, "w", call)
    run = await server.post("/workflow/test", {"name": "w"})
    assert (run["status"], run["tasks"][0]["pollCount"]) == ("RUNNING", 0)
    assert (await server.ended(run["workflowId"]))["status"] == "TERMINATED"

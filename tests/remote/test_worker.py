"""Taking, holding and reporting tasks."""

import asyncio
import threading

import pytest
from aiohttp import web

import tenuto
from tenuto import app
from tenuto.loader import load_workers
from tenuto.model.errors import InvalidError
from tenuto.model.limits import MAX_BODY_BYTES
from tenuto.remote.outage import LONGEST_DELAY_SECONDS, Outage
from tests.support.api import eventually, task
from tests.support.servers import Server, ServerProcess, free_port


class Gate:
    """The function `slow`, which blocks until the gate opens."""

    def __init__(self):
        self.calls, self.opened = [], threading.Event()

    def slow(self):
        self.calls.append(1)
        self.opened.wait(30)
        return "done"


def quick():
    return "quick"


def guarded(name, seconds=1):
    return task(name, taskDefinition={"name": name, "responseTimeoutSeconds": seconds})


async def test_a_call_keeps_its_lease_past_the_response_timeout(server, start_worker):
    gate = Gate()
    start_worker(gate.slow)
    id = await server.start([guarded("slow")])
    await server.task(id, "slow", lambda t: 0 < t["startTime"] < t["updateTime"] - 1200)
    gate.opened.set()
    [only] = (await server.ended(id))["tasks"]
    assert (only["outputData"], gate.calls) == ({"result": "done"}, [1])


async def test_a_full_type_takes_no_more_and_holds_up_no_other(server, start_worker):
    gate = Gate()
    ids = [await server.start([task("slow")]) for _ in range(3)]
    start_worker(gate.slow, quick, concurrency=2)
    await eventually(lambda: len(gate.calls) == 2)
    assert (await server.ended(await server.start([task("quick")])))["status"] == "COMPLETED"
    statuses = [(await server.task(id, "slow"))["status"] for id in ids]
    assert sorted(statuses) == ["IN_PROGRESS", "IN_PROGRESS", "SCHEDULED"]
    gate.opened.set()
    assert {(await server.ended(id))["status"] for id in ids} == {"COMPLETED"}


async def test_a_call_is_cancelled_when_its_task_ends(server, start_worker):
    seen = []

    async def endless():
        try:
            seen.append("began")
            await asyncio.Event().wait()
        finally:
            seen.append("stopped")

    start_worker(endless)
    id = await server.start([guarded("endless")])
    await eventually(lambda: seen)
    await server.call("DELETE", f"/workflow/{id}")
    await eventually(lambda: seen == ["began", "stopped"])


async def test_a_domain_takes_only_its_own_tasks(server, start_worker):
    plain = await server.start([task("quick")])
    definition = {"name": "routed", "tasks": [task("quick")]}
    routed = await server.post(
        "/workflow", {"workflowDef": definition, "taskToDomain": {"*": "eu"}}
    )
    start_worker(quick, domain="eu")
    assert (await server.ended(routed))["status"] == "COMPLETED"
    assert (await server.task(plain, "quick"))["status"] == "SCHEDULED"


async def test_a_function_gets_the_key_and_the_workers_secrets(server, start_worker):
    def look(context: tenuto.Context):
        return [context.idempotency_key, context.secret("A"), context.secret("B")]

    start_worker(look, environ={"CONDUCTOR_SECRET_A": "a", "B": "b"})
    id = await server.start([task("look")])
    assert (await server.ended(id))["output"] == {"result": [f"{id}:look:0", "a", None]}


async def test_a_result_that_the_server_refuses_fails_the_task(server, start_worker):
    def huge():
        return "x" * MAX_BODY_BYTES

    start_worker(huge)
    [only] = (await server.ended(await server.start([task("huge")])))["tasks"]
    assert only["status"] == "FAILED_WITH_TERMINAL_ERROR"
    assert f"over {MAX_BODY_BYTES} bytes" in only["reasonForIncompletion"]


@pytest.mark.full
async def test_a_result_outlasts_the_servers_absence(tmp_path, start_worker, caplog):
    gate = Gate()
    async with ServerProcess(tmp_path / "other.db") as server:
        start_worker(gate.slow, quick, server=f"{server.url}/api")
        id = await server.start([task("slow"), task("quick")])
        await eventually(lambda: gate.calls)
        await server.ended(await server.start([task("quick")]))  # a commit after the hand-over
        await server.halt()
        gate.opened.set()
        await eventually(lambda: "Cannot report" in caplog.text)
        await server.boot()
        assert (await server.ended(id))["status"] == "COMPLETED"
        assert gate.calls == [1]
        assert caplog.text.count("Cannot poll for quick") == 1


def test_delays_grow_to_a_limit_and_start_afresh():
    outage = Outage("poll")
    delays = [outage.failed(OSError()) for _ in range(20)]
    assert delays[0] <= 0.1 and LONGEST_DELAY_SECONDS / 2 <= delays[-1] <= LONGEST_DELAY_SECONDS
    outage.over()
    assert outage.failed(OSError()) <= 0.1


async def test_a_password_stays_out_of_the_log(start_worker, caplog):
    start_worker(server=f"http://me:hunter2@127.0.0.1:{free_port()}/api")
    await eventually(lambda: "Cannot poll" in caplog.text)
    assert "hunter2" not in caplog.text


async def test_tasks_in_conductors_shapes(start_worker, mock, caplog):
    def polled(id, name, **fields):
        ids = {"taskId": id, "workflowInstanceId": "w", "taskType": "quick", "taskDefName": name}
        return ids | {"responseTimeoutSeconds": 0, "taskDefinition": None} | fields

    batches = [[
        polled("1", "bare"),
        polled("2", "bare"),
        polled("3", "defined", taskDefinition={"responseTimeoutSeconds": 30}),
        polled("4", "garbled", inputData=[]),
    ]]  # fmt: skip

    def conductor(request):
        if request.method == "PUT":
            return web.Response(status=404)
        return batches.pop() if request.method == "GET" and batches else []

    def reports():
        sent = [call["body"] for call in mock.tool_calls if call["method"] == "POST"]
        return {result["taskId"]: result["status"] for result in sent}

    mock.tools["conductor"] = conductor
    start_worker(quick, server=f"{mock.url}/tool/conductor/api")
    await eventually(lambda: len(reports()) == 4)
    assert reports() == dict.fromkeys("123", "COMPLETED") | {"4": "FAILED_WITH_TERMINAL_ERROR"}
    assert [r.args for r in caplog.records if "no TaskDef" in r.message] == [("bare",)]


async def test_a_server_leaves_a_function_of_its_own_to_workers(tmp_path):
    functions = load_workers([quick])
    async with Server(tmp_path / "other.db", functions=functions, remote_tasks=["quick"]) as server:
        id = await server.start([task("quick")])
        assert (await server.poll("quick"))["workflowInstanceId"] == id


async def test_a_type_that_the_server_never_runs_is_refused(db):
    with pytest.raises(InvalidError, match="Cannot leave 'agent' to workers"):
        async with app.running(await app.open_store(db), app.Settings(remote_tasks=["agent"])):
            pass

import asyncio

import aiohttp
import pytest

from tests.support.api import task
from tests.support.workflows import governed


def start(server, **request):
    return server.post("/workflow", {"workflowDef": {"name": "w", "tasks": [task("a")]}, **request})


async def test_concurrent_pollers_get_each_task_once(server):
    await asyncio.gather(*(start(server) for _ in range(300)))
    delivered = []

    async def drain(path):
        while found := await server.get(path):
            delivered.extend(found if isinstance(found, list) else [found])

    await asyncio.gather(*map(drain, ["/tasks/poll/a", "/tasks/poll/batch/a?count=5"] * 16))
    assert len(delivered) == len({task["taskId"] for task in delivered}) == 300
    assert {task["pollCount"] for task in delivered} == {1}


async def test_update_v2_hands_out_the_next_task_by_priority_and_then_age(server):
    low, high, later = [await start(server, priority=priority) for priority in (0, 9, 0)]
    order, polled = [], await server.get("/tasks/poll/a", workerid="me")
    while polled:
        order.append((polled["workflowInstanceId"], polled["workerId"]))
        polled = await server.post("/tasks/update-v2", polled | {"status": "COMPLETED"})
    assert order == [(high, "me"), (low, "me"), (later, "me")]


async def test_a_poll_sees_only_its_own_domain(server):
    plain = await start(server)
    assert (await server.send("GET", "/tasks/poll/a?domain=blue")).status == 204
    polled = await start(server, taskToDomain={"a": "red, blue, green", "*": "other"})
    last = await start(server, taskToDomain={"*": "red,green"})
    none = await start(server, taskToDomain={"*": "red,NO_DOMAIN"})
    for domain, ids in {"blue": [polled], "green": [last], "": [plain, none]}.items():
        found = await server.get("/tasks/poll/batch/a", domain=domain, count=9)
        assert [task["workflowInstanceId"] for task in found] == ids


async def test_a_long_poll_whose_client_has_left_takes_nothing(server):
    with pytest.raises(TimeoutError):
        patience = aiohttp.ClientTimeout(total=0.1)
        await server.send("GET", "/tasks/poll/batch/a?timeout=5000", timeout=patience)
    await server.get("/health")
    await start(server)
    assert (await server.poll("a"))["pollCount"] == 1


async def test_a_callback_hides_the_task_and_keeps_its_output(server):
    await start(server)
    first = await server.poll("a")
    await server.report(first, "IN_PROGRESS", {"page": 2}, callbackAfterSeconds=1)
    hidden = await server.get(f"/tasks/{first['taskId']}")
    assert (hidden["status"], hidden["callbackAfterSeconds"]) == ("SCHEDULED", 1)
    await server.restart()
    again = await server.poll("a")
    assert again["updateTime"] >= hidden["updateTime"] + 1000
    assert (again["taskId"], again["outputData"]) == (first["taskId"], {"page": 2})


async def test_a_silent_worker_loses_its_task_and_its_late_report_changes_nothing(server):
    id = await server.start([governed("a", responseTimeoutSeconds=1, retryDelaySeconds=0)])
    first = await server.poll("a")
    await server.restart()
    assert (await server.poll("a"))["retriedTaskId"] == first["taskId"]
    await server.report(first, output={"late": True})
    run = await server.workflow(id)
    assert (run["tasks"][0]["status"], run["tasks"][0]["outputData"]) == ("TIMED_OUT", {})
    assert run["status"] == "RUNNING"


async def test_extending_the_lease_keeps_a_long_task(server):
    id = await server.start([governed("a", responseTimeoutSeconds=2, retryDelaySeconds=0)])
    held = await server.poll("a")
    for _ in range(8):
        assert await server.get("/tasks/poll/batch/a", timeout=300) == []
        await server.report(held, None, extendLease=True)
    await server.report(held)
    assert [task["status"] for task in (await server.ended(id))["tasks"]] == ["COMPLETED"]


async def test_an_answer_that_is_early_or_repeated_is_refused(server):
    id = await server.start([task("slow"), task("ask", "HUMAN")])
    answer = f"/tasks/{id}/ask/COMPLETED"
    assert (await server.send("POST", answer, {"n": 1})).status == 404
    await server.report(await server.poll("slow"))
    await server.post(answer, {"n": 2})
    assert (await server.send("POST", answer, {"n": 3})).status == 409
    assert (await server.ended(id))["output"] == {"n": 2}


async def test_text_that_a_store_might_refuse_is_kept_or_visibly_replaced(server):
    id, neighbour = await server.start([task("odd", retryCount=0)]), await start(server)
    odd, healthy, text = await server.poll("odd"), await server.poll("a"), "a\0b\ud83d"
    await asyncio.gather(
        server.report(odd, "FAILED", {text: 10**999}, reasonForIncompletion=text, workerId=text),
        server.report(healthy),
    )
    await server.restart()
    run = await server.ended(id)
    assert run["output"] == {"a\0b\ufffd": 10**999}
    assert "a\0b\ufffd" in run["reasonForIncompletion"]
    assert (await server.ended(neighbour))["status"] == "COMPLETED"

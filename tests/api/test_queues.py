"""Queue sizes, poll data, requeueing and task logs."""

import pytest

from tests.support.api import eventually, task
from tests.support.servers import Server


async def test_sizes_count_what_waits_and_requeue_ends_a_callback(server):
    for _ in range(3):
        await server.start([task("work")])
    await server.report(await server.poll("work"), "IN_PROGRESS", callbackAfterSeconds=600)
    assert await server.get("/tasks/queue/size", taskType="work") == 2
    assert await server.get("/tasks/queue/size", taskType="work", domain="blue") == 0
    assert await server.post("/tasks/queue/requeue/work") == "1"
    assert await server.get("/tasks/queue/all") == {"work": 3}
    sizes = await server.call("GET", "/tasks/queue/sizes?taskType=work&taskType=other")
    assert sizes == {"work": 3, "other": 0}


async def test_a_stalled_task_shows_that_only_another_domain_is_polled(server):
    stalled = await server.task(await server.start([task("work")]), "work")
    assert await server.get("/tasks/poll/batch/work", domain="blue", workerid="w", timeout=0) == []
    waiting = await server.get(f"/tasks/{stalled['taskId']}/waiting")
    assert (waiting["queue"], waiting["queued"], waiting["heldBy"]) == ("work", True, [])
    assert [(poll["domain"], poll["workerId"]) for poll in waiting["pollData"]] == [("blue", "w")]
    assert await server.get("/tasks/queue/polldata", taskType="work") == waiting["pollData"]


@pytest.mark.full
async def test_a_node_reports_the_polls_that_another_received(postgres_db):
    async with Server(postgres_db) as one, Server(postgres_db) as other:
        await one.get("/tasks/poll/work", workerid="w")
        (poll,) = await eventually(lambda: other.get("/tasks/queue/polldata/all"))
        assert (poll["queueName"], poll["workerId"]) == ("work", "w")


async def test_logs_are_kept_in_order_until_their_run_is_removed(any_db):
    async with Server(any_db) as server:
        id = await server.start([task("work")])
        given = await server.poll("work")
        path = f"/tasks/{given['taskId']}/log"
        assert (await server.send("GET", path)).status == 204
        await server.post(path, data="not JSON \0 é", headers={"Content-Type": "application/json"})
        await server.report(given, logs=[{"log": "early", "createdTime": 5}, "last"])
        await server.restart()
        assert [line["log"] for line in await server.get(path)] == [
            "early",
            "not JSON \0 é",
            "last",
        ]
        assert (await server.send("POST", "/tasks/nothing/log", data="x")).status == 404
        assert await server.app.engine.store.remove([id]) == [id]
        assert await server.app.engine.store.select("SELECT 1 FROM task_logs") == []

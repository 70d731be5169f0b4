"""Concurrency and rate limits, for workers and for functions, across restarts and nodes."""

import asyncio
import threading

import pytest

from tenuto import worker
from tenuto.loader import load_workers
from tests.support.api import eventually, task
from tests.support.servers import Server
from tests.support.workflows import fork, governed


async def take(server, queue="work"):
    return await server.get(f"/tasks/poll/batch/{queue}", count=50, timeout=0)


async def queue_up(server, count, **policy):
    return [await server.start([governed("work", **policy)]) for _ in range(count)]


async def held_by(server, id):
    waiting = await server.get(f"/tasks/{(await server.task(id, 'work'))['taskId']}/waiting")
    return [(limit["setting"], limit["limit"]) for limit in waiting["heldBy"]]


async def test_a_concurrency_limit_outlasts_a_restart_and_frees_a_slot_at_each_end(any_db):
    async with Server(any_db) as server:
        await server.post("/metadata/taskdefs", [{"name": "work", "concurrentExecLimit": 2}])
        ids = [await server.start([task("work")]) for _ in range(5)]
        first, second = await take(server)
        assert await take(server) == []
        await server.restart()
        assert await take(server) == []
        assert await held_by(server, ids[-1]) == [("concurrentExecLimit", 2)]
        await server.report(first)
        assert len(await take(server)) == 1
        await server.call("DELETE", f"/workflow/{second['workflowInstanceId']}")
        assert await held_by(server, ids[-1]) == []
        assert len(await take(server)) == 1


async def test_a_rate_limit_counts_finished_tasks_until_their_window_has_passed(any_db):
    async with Server(any_db) as server:
        ids = await queue_up(server, 4, rateLimitPerFrequency=3, rateLimitFrequencyInSeconds=600)
        for given in await take(server):
            await server.report(given)
        await server.restart()
        assert await take(server) == []
        assert await held_by(server, ids[-1]) == [("rateLimitPerFrequency", 3)]
        now = server.app.engine.store.now
        server.app.engine.store.now = lambda: now() + 600_000
        assert len(await take(server)) == 1


async def test_held_tasks_do_not_block_others_in_their_queue(server):
    await queue_up(server, 4, concurrentExecLimit=1)
    free = await server.start([task("work")])
    await server.poll("work")
    assert (await server.poll("work"))["workflowInstanceId"] == free


async def test_functions_in_the_server_keep_to_a_limit(db):
    running, gate = [], threading.Event()

    @worker
    def work() -> dict:
        running.append(1)
        beside = len(running)
        gate.wait(15)
        running.pop()
        return {"beside": beside}

    async with Server(db, functions=load_workers([work])) as server:
        await server.post("/metadata/taskdefs", [{"name": "work", "concurrentExecLimit": 2}])
        id = await server.start(fork("f", *([task(f"w{n}", name="work")] for n in range(12))))
        await eventually(lambda: len(running) == 2)
        gate.set()
        ended = await server.ended(id)
    beside = [t["outputData"]["beside"] for t in ended["tasks"] if t["taskType"] == "work"]
    assert (ended["status"], len(beside), max(beside)) == ("COMPLETED", 12, 2)


@pytest.mark.full
@pytest.mark.parametrize("setting", ["concurrentExecLimit", "rateLimitPerFrequency"])
async def test_racing_nodes_share_a_limit(postgres_db, setting):
    async with Server(postgres_db) as one, Server(postgres_db) as other:
        await queue_up(one, 30, **{setting: 5}, rateLimitFrequencyInSeconds=600)
        polls = (node.send("GET", "/tasks/poll/work") for node in [one, other] * 12)
        statuses = sorted(reply.status for reply in await asyncio.gather(*polls))
        assert statuses == [200] * 5 + [204] * 19

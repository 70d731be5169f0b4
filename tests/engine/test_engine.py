import asyncio
from functools import partial

import pytest

from tenuto.clients.scripts import Scripts
from tenuto.engine import watching
from tenuto.engine.engine import Engine
from tenuto.model.errors import UnavailableError
from tenuto.model.tasks import TaskResult, TaskStatus
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules.tasks import claims, results
from tenuto.services.services import Services
from tests.support import faults
from tests.support.api import eventually, task
from tests.support.servers import Server


class Gate:
    """A handler that completes once it is opened."""

    def __init__(self):
        self.entered, self.opened = [], asyncio.Event()

    async def run(self, task, context):
        self.entered.append(task)
        await self.opened.wait()
        return task.result(TaskStatus.COMPLETED, {"by": "gate"})


def request(*tasks, **fields):
    return StartWorkflowRequest(workflow_def={"name": "test", "tasks": list(tasks)}, **fields)


async def test_the_result_of_a_stale_claim_changes_nothing(db):
    gate = Gate()
    async with Server(db, functions={"work": gate}) as server:
        id, engine = await server.start([task("work")]), server.app.engine
        stale = await engine.read(id, lambda run: claims.claim_on(run.tasks[1]))
        await engine.apply(id, partial(claims.release, claim=stale))
        await eventually(lambda: len(gate.entered) == 2)
        late = TaskResult(id, gate.entered[0].task_id, TaskStatus.COMPLETED, {"by": "stale"})
        assert not await engine.apply(id, partial(results.from_handler, claim=stale, result=late))
        gate.opened.set()
        assert (await server.ended(id))["output"] == {"by": "gate"}


async def test_a_result_outlasts_an_outage_without_a_second_call(db):
    gate, faulty = Gate(), faults.Faulty()
    async with Server(db, wrap=faulty.wrap, functions={"work": gate}) as server:
        id = await server.start([task("work")])
        faulty.on_commit = faults.in_turn(faults.fail, faults.fail, faults.land_but_fail)
        gate.opened.set()
        assert (await server.ended(id))["status"] == "COMPLETED"
    assert len(gate.entered) == 1


async def test_a_second_commit_in_doubt_is_looked_into_like_the_first(db):
    gate, faulty = Gate(), faults.Faulty(faults.in_turn(faults.fail))
    async with Server(db, wrap=faulty.wrap, functions={"work": gate}) as server:
        start = request(task("ask", "HUMAN"), task("work"), idempotency_key="once")
        faulty.loads_to_fail = 1
        with pytest.raises(UnavailableError):
            await server.app.services.workflows.start(start)
        await eventually(lambda: not faulty.loads_to_fail)
        id = await server.app.services.workflows.start(start)
        await asyncio.sleep(0.1)  # the first look is tried again, and finds the run in memory
        faulty.on_commit = faults.in_turn(faults.land_but_fail)
        assert (await server.send("POST", f"/tasks/{id}/ask/COMPLETED", {})).status == 503
        assert await eventually(lambda: gate.entered)  # with no read to load the run


async def test_a_caller_is_told_when_the_server_stops_in_mid_step(db):
    committing = asyncio.Event()

    async def hang(store, batch):
        committing.set()
        await asyncio.Future()

    async with Server(db, wrap=faults.Faulty(hang).wrap) as server:
        start = asyncio.create_task(server.app.services.workflows.start(request(task("work"))))
        await committing.wait()
    with pytest.raises(UnavailableError, match="stopping"):
        await asyncio.wait_for(start, 5)


async def test_a_definition_is_known_although_its_sender_left(server):
    catalog = server.app.engine.catalog
    sender = asyncio.create_task(catalog.register("task", "t", 1, {"name": "t"}, overwrite=True))
    await asyncio.sleep(0)
    sender.cancel()
    assert await eventually(lambda: catalog.find("task", "t"))


async def test_a_task_whose_reply_was_not_written_is_handed_out_again(server):
    await server.start([task("work")])
    with pytest.raises(ConnectionError):
        async with server.app.services.tasks.poll("work", 1, 1, "gone") as (lost,):
            raise ConnectionError
    assert (await server.poll("work"))["taskId"] == lost.task_id


async def test_a_failed_poll_does_not_put_back_the_next_pollers_task(db):
    faulty = faults.Faulty()
    async with Server(db, wrap=faulty.wrap) as server:
        await server.start([task("work")])
        poll = partial(server.app.services.tasks.poll, "work", 1)
        faulty.on_commit, faulty.loads_to_fail = faults.in_turn(faults.fail), 2
        with pytest.raises(UnavailableError):
            async with poll(0, "first"):
                pass
        await eventually(lambda: not faulty.loads_to_fail)
        async with poll(0, "second") as second, poll(0.3, "third") as third:
            assert (len(second), third) == (1, [])


async def test_a_release_that_fails_along_with_the_next_claim_is_tried_again(db):
    faulty, may_land = faults.Faulty(), asyncio.Event()

    async def land_late(store, batch):
        await may_land.wait()
        return await store.commit(batch)

    async with Server(db, wrap=faulty.wrap) as server:
        id = await server.start([task("work")])
        boxes = server.app.engine._mailboxes._boxes

        async def poll():
            async with server.app.services.tasks.poll("work", 1, 0, "unlucky"):
                pass

        faulty.on_commit = faults.in_turn(land_late, faults.fail)
        gone = asyncio.create_task(poll())
        await eventually(lambda: id in boxes)
        gone.cancel()
        await eventually(lambda: len(boxes[id]) == 2)  # its claim, and the release
        second = asyncio.create_task(poll())
        await eventually(lambda: len(boxes[id]) == 3)
        may_land.set()
        with pytest.raises(UnavailableError):
            await second
        assert (await server.poll("work"))["pollCount"] == 2


async def test_the_cache_keeps_to_its_bound_and_evicted_runs_come_back(db):
    async with faults.opened(db) as store:
        engine = Engine(store, {}, cache_bytes=100_000)
        workflows = Services(engine, Scripts(), lambda _: []).workflows
        inputs = [{"text": f"{n:10000}"} for n in range(40)]
        ids = [await workflows.start(request(task("work"), input=given)) for given in inputs]
        assert 1 < sum(bool(engine._mailboxes._cache.peek(id)) for id in ids) < 10
        assert [(await workflows.get(id))["input"] for id in ids] == inputs
        await engine.close()


@pytest.mark.parametrize(
    ("crowd", "idle", "rest"),
    [(10, 900, 5), (10_000, 900, 200), (10_000, 8, 8), (10_000, 0, 5)],
)
def test_only_a_crowd_of_quiet_watchers_looks_less_often(crowd, idle, rest):
    result = TaskResult("w", "t", callback_after_seconds=5, idle_seconds=idle)
    assert watching.poll_delay(result, crowd) == rest

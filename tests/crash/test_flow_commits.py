"""A Python workflow with every kind of call, and a crash on each side of each of its commits."""

import asyncio
import itertools
from collections import Counter
from contextlib import suppress

import pytest

import tenuto
from tenuto.loader import load_workers
from tenuto.model.tasks import UNFINISHED
from tenuto.testing import Script
from tests.support.crashes import Crash
from tests.support.faults import Faulty, land
from tests.support.servers import Server

pytestmark = pytest.mark.full

calls = Counter()  # by idempotency key
reader = tenuto.Agent("reader", model=Script("Read"))


def work(value, context: tenuto.Context):
    calls[context.idempotency_key] += 1
    if value == "bad":
        raise KeyError(value)
    return value


@tenuto.workflow
async def child(flow, n: int) -> int:
    return await flow.step(work, n + 1)


@tenuto.workflow
async def job(flow, n: int):
    async def twice(value):
        return await flow.step(work, await flow.step(work, value) * 2)

    mark = [str(flow.uuid()), flow.random.random(), flow.now().isoformat()]
    order = [await each for each in asyncio.as_completed([twice("a"), twice("b")])]
    stored = await flow.step(work, [mark, order])
    try:
        await flow.step(work, "bad")
    except KeyError as error:
        caught = error.args[0]
    async with asyncio.TaskGroup() as group:
        note = group.create_task(flow.agent(reader, "Read this"))
        below = group.create_task(flow.child(child, n))
    with suppress(TimeoutError):
        await asyncio.wait_for(flow.sleep(3600), 0.001)
    approved = await flow.ask("Go on?", bool)
    message = await flow.receive()
    same = stored == [mark, order]
    return [same, sorted(order), caught, note.result(), below.result(), approved, message]


async def see_through(server, key):
    """Each request may be sent again."""
    services = server.app.services
    start = {"name": "job", "input": {"n": 1}, "idempotencyKey": key}
    id = await server.post("/workflow", start | {"idempotencyStrategy": "RETURN_EXISTING"})
    await services.workflows.post_message(id, {"n": 3}, key)
    while (run := await services.workflows.get(id))["status"] == "RUNNING":
        for pause in (await services.inbox.search(id, 0, 1))["pauses"]:
            await services.inbox.answer(pause["id"], {"response": {"approved": True}}, "test")
        await asyncio.sleep(0.005)
    return run


async def finished_keys(store):
    """Of the steps whose results are on disk."""
    runs = [await store.load(id) for id in {key.split(":")[0] for key in calls}]
    ended = ((run, task) for run in runs for task in run.tasks if task.status not in UNFINISHED)
    return {f"{run.execution.id}:{task.ref}:0" for run, task in ended} & calls.keys()


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_a_crash_at_any_commit_repeats_only_the_steps_in_flight(db, lands):
    faulty = Faulty()
    async with Server(db, wrap=faulty.wrap, functions=load_workers([job])) as server:
        for each in (job, child):
            await server.app.services.metadata.register_workflow(each.definition(), overwrite=True)
        for at in itertools.count():
            calls.clear()
            crash = faulty.on_commit = Crash(at, lands)
            working = asyncio.create_task(see_through(server, f"job {at}"))
            crashed = asyncio.create_task(crash.happened.wait())
            await asyncio.wait([working, crashed], return_when=asyncio.FIRST_COMPLETED)
            working.cancel()
            crashed.cancel()
            finished = {}
            if crash.happened.is_set():
                await server.app.engine.close(grace_seconds=0)
                finished = {key: calls[key] for key in await finished_keys(faulty)}
                faulty.on_commit = land
                for each in (job, child):  # as in a new process
                    each._host.replays.clear()
                await server.restart()
            faulty.on_commit = land
            run = await asyncio.wait_for(see_through(server, f"job {at}"), 15)
            expected = [True, ["aa", "bb"], "bad", "Read", 2, True, {"n": 3}]
            assert run["output"] == {"result": expected}, run.get("reasonForIncompletion")
            assert len(calls) == 7
            assert max(calls.values()) <= 2
            assert all(calls[key] == 1 for key in finished)
            if not crash.happened.is_set():
                break
    assert at >= 20

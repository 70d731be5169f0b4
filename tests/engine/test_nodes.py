"""Two nodes on one PostgreSQL database: a client cannot tell which one it reached."""

import asyncio

import pytest

from tests.support.agents import Held, all_events, config, ended, human, start
from tests.support.api import agent_task, eventually, task
from tests.support.mock import calls
from tests.support.servers import Server, ServerProcess

pytestmark = pytest.mark.full


@pytest.fixture
async def one(postgres_db, mock):
    async with Server(postgres_db, mock.env) as node:
        yield node


@pytest.fixture
async def other(postgres_db, mock):
    async with Server(postgres_db, mock.env) as node:
        yield node


async def test_nodes_take_turns_at_one_run_and_each_reads_the_others_writes(one, other):
    refs = [f"step{number}" for number in range(6)]
    id = await one.start([task(ref, "HUMAN") for ref in refs])
    for number, ref in enumerate(refs):
        writer, reader = (one, other) if number % 2 else (other, one)
        await writer.post(f"/tasks/{id}/{ref}/COMPLETED", {"n": number})
        seen = (await reader.get(f"/workflow/{id}"))["tasks"][number]
        assert (seen["status"], seen["outputData"]) == ("COMPLETED", {"n": number})
    assert (await other.get(f"/workflow/{id}"))["status"] == "COMPLETED"


async def test_a_long_poll_gets_a_task_queued_on_another_node(one, other):
    poll = asyncio.create_task(other.get("/tasks/poll/batch/work", timeout=5000))
    await eventually(lambda: other.app.engine.node.polled_lately("work"))
    id = await one.start([task("work")])
    (given,) = await poll
    await one.report(given, output={"done": True})
    assert (await other.ended(id))["output"] == {"done": True}


async def test_pollers_on_two_nodes_never_get_the_same_task(one, other):
    ids = [await one.start([task("work")]) for _ in range(60)]
    given = []

    async def drain(node):
        while len(given) < len(ids):
            batch = await node.get("/tasks/poll/batch/work", count=4, timeout=100)
            given.extend(batch)

    await asyncio.gather(*map(drain, [one, other] * 3))
    assert sorted(found["workflowInstanceId"] for found in given) == sorted(ids)


async def test_a_stream_follows_a_run_that_another_node_advances(one, other, mock):
    mock.script(calls(("ask", {"question": "Who?"})), "Hello Ada")
    id = await start(one, config(human()))
    events = []
    async for event in other.events(id):
        events.append(event)
        if event["type"] == "waiting":
            await one.post(f"/agent/{id}/respond", {"result": "Ada"})
    assert [event["id"] for event in events] == list(range(1, 7))
    assert events[-1]["output"]["result"] == "Hello Ada"
    assert await all_events(one, id, after=2) == events[2:]


async def test_definitions_registered_on_one_node_hold_at_once_on_another(one, other, mock):
    for number in range(3):
        await one.post("/metadata/taskdefs", [{"name": "work", "retryCount": number}])
        assert (await other.get("/metadata/taskdefs/work"))["retryCount"] == number
        agent = config(instructions=f"Edition {number}")
        await one.post("/agent/deploy", {"agentConfig": agent})
        tasks = [agent_task(name="helper", prompt="Go")]
        flow = {"name": "flow", "version": 1, "tasks": tasks, "outputParameters": {"n": number}}
        await one.call("PUT", "/metadata/workflow", [flow])
        mock.script("Done")
        assert (await one.ended(await other.post("/workflow/flow", {})))["output"] == {"n": number}
        assert f"Edition {number}" in mock.requests[-1]["messages"][0]["content"]


async def test_one_start_sent_to_both_nodes_makes_one_run(one, other, mock):
    mock.brain = lambda: "Done"
    starts = (start(node, config(), idempotencyKey="once") for node in [one, other] * 5)
    (id,) = set(await asyncio.gather(*starts))
    assert (await ended(other, id))["status"] == "COMPLETED"
    assert len(mock.requests) == 1


async def test_a_cancel_on_one_node_ends_a_run_whose_call_is_on_another(one, other, mock):
    mock.script(held := Held("Too late"))
    id = await start(one, config())
    await held.reached.wait()
    await other.call("DELETE", f"/agent/{id}/cancel")
    held.release()
    assert (await ended(one, id))["status"] == "TERMINATED"
    assert [event["type"] for event in await all_events(one, id)] == ["thinking", "error"]


async def test_a_dead_nodes_call_is_taken_over_and_a_live_nodes_older_one_is_not(
    postgres_db, one, other, mock
):
    mock.script(slow := Held("Slow"), doomed := Held("Lost"), "Taken over")
    slow_id = await start(one, config())
    await slow.reached.wait()
    async with ServerProcess(postgres_db, mock.env) as third:
        doomed_id = await start(third, config())
        await doomed.reached.wait()
    # A whole lease passes before this ends, so the slow call has outlasted one too.
    assert (await ended(other, doomed_id))["output"]["result"] == "Taken over"
    slow.release()
    assert (await ended(other, slow_id))["output"]["result"] == "Slow"
    assert len(mock.requests) == 3

"""A task that watches a run at rest holds no claim, and still misses nothing."""

import asyncio

import pytest

from tenuto.engine import watching
from tenuto.rules.agents import stop_run
from tenuto.rules.tasks.parking import is_parked, park
from tests.handlers.agent.scenes import HELPER, TERMINAL, never, starting, under_way
from tests.support.agents import ended, start, worker
from tests.support.api import by_ref, eventually
from tests.support.faults import FOR_EVER, cache_of
from tests.support.mock import calls
from tests.support.servers import Server
from tests.support.teams import child

WORKING = HELPER | {"tools": [worker("work")]}


@pytest.fixture
async def server(any_db, mock, monkeypatch):
    monkeypatch.setattr(watching, "PARK_AFTER_SECONDS", 0.02)
    mock.script(calls(("work", {})), "Done")
    async with Server(any_db, mock.env) as running:
        yield running


async def asleep(server, run_id):
    async def check():
        return any(map(is_parked, (await server.app.engine.store.load(run_id)).tasks))

    await eventually(check)


async def sleeping(server, **inputs):
    workflow_id = await server.start([starting(agentConfig=WORKING, **inputs)])
    await asleep(server, workflow_id)
    return workflow_id


async def test_a_boot_leaves_a_sleeper_on_disk_until_its_run_moves(server):
    workflow_id = await sleeping(server)
    await server.restart()

    assert await server.app.engine.store.orphaned_claims("nobody") == []
    assert cache_of(server).peek(workflow_id) is None
    await server.report(await server.poll("work"))
    assert (await server.ended(workflow_id))["output"]["text"] == "Done"

    async def no_timers():
        return not await server.app.engine.store.timers(FOR_EVER, 10)

    await eventually(no_timers)


async def test_a_wake_that_is_owed_outlasts_the_server(server, monkeypatch):
    workflow_id = await sleeping(server)
    run_id = (await under_way(server, workflow_id))["executionId"]
    with monkeypatch.context() as patch:
        patch.setattr(watching, "wake", lambda *_: never())
        await server.report(await server.poll("work"))
        await server.agent(run_id)
        await server.halt()
    await server.boot()

    assert (await server.ended(workflow_id))["output"]["text"] == "Done"


async def test_a_sleeper_keeps_its_deadline(server):
    workflow_id = await sleeping(server, maxDurationSeconds=2)

    agent = by_ref(await server.ended(workflow_id))["agent"]
    assert agent["status"] == TERMINAL
    assert "exceeded max duration" in agent["reasonForIncompletion"]


async def test_ending_a_sleepers_workflow_cancels_its_run(server):
    workflow_id = await sleeping(server)
    run_id = (await under_way(server, workflow_id))["executionId"]

    await server.call("DELETE", f"/workflow/{workflow_id}")

    assert (await server.agent(run_id))["status"] == "TERMINATED"


async def test_a_wake_climbs_through_a_team(server):
    team = {"name": "team", "strategy": "sequential", "agents": [child("member", worker("work"))]}
    workflow_id = await server.start([starting(agentConfig=team)])
    await asleep(server, workflow_id)

    await server.report(await server.poll("work"))

    assert (await server.ended(workflow_id))["output"]["text"] == "Done"


async def test_a_stop_reaches_a_child_whose_task_was_just_falling_asleep(server, monkeypatch):
    dozing, stopped, apply_with_retry = asyncio.Event(), asyncio.Event(), watching.apply_with_retry

    async def deliver_late(mailboxes, run_id, command):
        if command.func is park:
            dozing.set()
            await stopped.wait()
        await apply_with_retry(mailboxes, run_id, command)

    monkeypatch.setattr(watching, "apply_with_retry", deliver_late)
    team = {"name": "team", "strategy": "sequential", "agents": [child("member", worker("work"))]}
    run_id = await start(server, team)
    await dozing.wait()

    # The root's commit alone, as a crash before the stop is passed down would leave it.
    await server.app.engine.apply(run_id, lambda run: stop_run(run, "test"))
    stopped.set()

    assert (await ended(server, run_id))["output"]["finishReason"] == "STOPPED"

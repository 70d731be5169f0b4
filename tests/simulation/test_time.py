"""Failures of timers and clocks, and definitions that change under a run."""

import time

import pytest

from tests.simulation.cast import delegate, echo, refund
from tests.simulation.simulation import Simulation
from tests.simulation.weather import CRASHES, OUTAGES, ROUGH
from tests.support.api import task
from tests.support.workflows import governed

DAY = 86_400


async def test_a_stale_timer_does_nothing_and_a_late_one_acts_once(simulate):
    policy = {"responseTimeoutSeconds": 600, "retryCount": 5, "retryDelaySeconds": 0}
    async with simulate(OUTAGES.but(stray_timer=1)) as sim:
        ids = await sim.each(5, lambda _: sim.start([governed("work", **policy)]))
        given = [await sim.poll("work") for _ in ids]

        async def attempts(n):
            workflow = await sim.workflow(ids[n])
            return [attempt["status"] for attempt in workflow["tasks"]]

        for _ in range(3):  # each time past the timer before the last
            sim.leap(400)
            await sim.each(5, lambda n: sim.report(given[n], "IN_PROGRESS", extendLease=True))
        assert await sim.each(5, attempts) == [["IN_PROGRESS"]] * 5

        sim.weather = OUTAGES.but(stray_timer=0)
        sim.leap(10 * 600)
        await sim.each(5, lambda n: sim.task(ids[n], "work", lambda work: work["retryCount"]))
        assert await sim.each(5, attempts) == [["TIMED_OUT", "SCHEDULED"]] * 5


async def test_a_clock_that_steps_back_and_forth_reorders_nothing(simulate, mock):
    async with simulate(ROUGH.but(clock_step=1)) as sim:
        assert (await refund(sim, mock, jobs=3)).repeats() == {}
        for id in list(sim.executions):
            tasks = (await sim.stored(id)).tasks
            assert [t.scheduled for t in tasks] == sorted(t.scheduled for t in tasks)
            assert [t for t in tasks if max(t.scheduled, t.started) > t.ended] == []


@pytest.mark.full
@pytest.mark.parametrize("days", [-2, 2])
async def test_skewed_machines_follow_the_databases_clock(postgres_db, mock, monkeypatch, days):
    true_ns = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: true_ns() + days * DAY * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 10**9)
    async with Simulation(days).running(postgres_db, mock.env, ROUGH) as sim:
        echo(sim, mock)

        async def play(_):
            workflow = await sim.ended(await sim.start([delegate()]))
            assert workflow["status"] == "COMPLETED", workflow["reasonForIncompletion"]
            assert abs(workflow["endTime"] / 1000 - true_ns() / 10**9) < DAY

        await sim.each(4, play)


async def test_runs_in_flight_keep_their_definition_through_an_upgrade(simulate):
    async with simulate(CRASHES.but(repeated_request=0)) as sim:
        ids = []
        for edition in range(5):
            tasks = [task("ask", "HUMAN")]
            workflow = {"name": "flow", "tasks": tasks, "outputParameters": {"edition": edition}}
            await sim.call("PUT", "/metadata/workflow", [workflow])
            key = {"idempotencyKey": str(edition), "idempotencyStrategy": "RETURN_EXISTING"}
            ids.append(await sim.post("/workflow", {"name": "flow"} | key))

        async def finish(edition):
            await sim.report(await sim.task(ids[edition], "ask"))
            assert (await sim.ended(ids[edition]))["output"] == {"edition": edition}

        await sim.each(5, finish)

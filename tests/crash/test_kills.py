"""SIGKILL to a real server. TRIAL_SCALE multiplies the trial's runs and kills."""

import asyncio
import itertools
import os
import random
import time

import pytest

from tests.support.api import eventually
from tests.support.faults import opened
from tests.support.refunds import Refunds
from tests.support.servers import ServerProcess

SCALE = float(os.environ.get("TRIAL_SCALE", "1"))


@pytest.mark.long
@pytest.mark.timeout(300 * max(SCALE, 1))
async def test_every_run_survives_kills_at_random_moments(db, mock):
    in_flight, kills = round(200 * SCALE), max(round(20 * SCALE), 1)
    chance, delays = random.Random(1), random.Random(2)
    workflows, boots, counts_when_finished = [], [], {}
    numbers = itertools.count()

    async def customer():
        """Starts a new job whenever the last ends, for as long as the kills go on."""
        while len(boots) < kills:
            workflows.append(await refunds.see_through(f"job-{next(numbers)}"))

    async with ServerProcess(db, mock.env) as server:
        refunds = Refunds(server, mock, lambda: delays.uniform(0, 0.3), look_seconds=0.4)
        await refunds.deploy()
        async with refunds.packers(4), asyncio.TaskGroup() as customers:
            for _ in range(in_flight):
                customers.create_task(customer())
            for _ in range(kills):
                await asyncio.sleep(chance.uniform(0.05, 1.5))
                await server.halt()
                async with opened(db) as store:
                    for call in await refunds.finished(store):
                        counts_when_finished.setdefault(call, len(refunds.made[call]))
                await server.boot()
                boots.append(time.monotonic())
        await refunds.check(workflows)

    assert counts_when_finished
    assert {call: len(refunds.made[call]) for call in counts_when_finished} == counts_when_finished
    waits = sorted(
        again - max((boot for boot in boots if boot <= again), default=again)
        for made in refunds.made.values()
        for _, again in made[1:]
    )
    assert waits, "no kill caught a call in flight"
    print(
        f"\n{kills} kills, {in_flight} in flight: {len(workflows)} workflows completed, with "
        f"{len(refunds.made)} calls. None of the {len(counts_when_finished)} seen committed at a "
        f"kill was repeated. {len(waits)} repeats of calls in flight came a median of "
        f"{waits[len(waits) // 2]:.2f} s, and at most {waits[-1]:.2f} s, after the latest boot"
    )
    assert waits[-1] < 10


@pytest.mark.long
async def test_a_kill_during_recovery_strands_nothing(db, mock):
    async with ServerProcess(db, mock.env) as server:
        refunds = Refunds(server, mock, call_seconds=lambda: 60, look_seconds=0.3)
        await refunds.deploy()
        async with refunds.packers(2):
            jobs = asyncio.gather(*(refunds.see_through(f"job-{n}") for n in range(100)))
            await eventually(lambda: len(refunds.made) == 100)
            await server.restart()
            await server.halt()
            refunds.call_seconds = lambda: 0
            await server.boot()
            await refunds.check(await jobs)
    assert {step for _, step in refunds.repeats()} == {"model0"}

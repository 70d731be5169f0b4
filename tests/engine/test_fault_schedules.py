"""Seeded schedules of everything that can go wrong short of a crash."""

import asyncio
import random

import pytest

from tests.support import faults
from tests.support.refunds import WORKFLOW, Refunds
from tests.support.servers import Server

FATES = {
    faults.land: 20,
    faults.dawdle: 3,
    faults.conflict: 3,
    faults.fail: 1,
    faults.land_but_fail: 1,
}


@pytest.fixture(autouse=True)
def impatient_agent_tasks(monkeypatch):
    """A lost hint costs a poll interval, and a failed start costs a retry's delay."""
    for task in WORKFLOW["tasks"][::2]:
        monkeypatch.setitem(task["inputParameters"], "pollIntervalSeconds", 1)
        policy = {"name": task["name"], "retryCount": 20, "retryDelaySeconds": 0}
        monkeypatch.setitem(task, "taskDefinition", policy)


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 31))]
)
async def test_no_fault_loses_a_run_or_pays_for_a_call_twice(db, mock, seed):
    chance, seen, audits = random.Random(seed), set(), 0

    def meet_fate(store, batch):
        seen.update(change.execution.id for change in batch)
        return chance.choices(list(FATES), list(FATES.values()))[0](store, batch)

    async with Server(db, mock.env, faults.Faulty(meet_fate).wrap) as server:
        hints = server.app.engine.hints
        send = hints.send
        hints.send = lambda topics: (hints.closing or chance.random() < 0.9) and send(topics)
        refunds = Refunds(server, mock, lambda: chance.uniform(0, 0.01), look_seconds=0.05)
        await refunds.deploy()
        async with refunds.packers(2), asyncio.timeout(60):
            jobs = asyncio.gather(*(refunds.see_through(f"job-{n}") for n in range(10)))
            while not jobs.done():
                await asyncio.sleep(0.003)
                if seen:
                    id = chance.choice(sorted(seen))
                    audits += await faults.audit(server, id)
                    if chance.random() < 0.3:
                        faults.cache_of(server).take(id)
            await refunds.check(jobs.result())
    assert audits > 10
    assert refunds.repeats() == {}

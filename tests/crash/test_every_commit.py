"""One job, with a crash on each side of each of its commits."""

import asyncio
import itertools

import pytest

from tests.support.crashes import Crash
from tests.support.faults import Faulty, land
from tests.support.mock import Mock
from tests.support.refunds import Refunds
from tests.support.servers import Server


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_a_crash_at_any_commit_repeats_only_the_call_in_flight(db, lands):
    faulty, workflows, crashes = Faulty(), [], 0
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        refunds = Refunds(server, mock)
        await refunds.deploy()
        for at in itertools.count():
            crash = faulty.on_commit = Crash(at, lands)
            async with refunds.packers():
                job = asyncio.create_task(refunds.see_through(f"job-{at}"))
                crashed = asyncio.create_task(crash.happened.wait())
                await asyncio.wait([job, crashed], return_when=asyncio.FIRST_COMPLETED)
                if job.done():
                    crashed.cancel()
                    workflows.append(job.result())
                    break
                crashes += 1
                await server.app.engine.close(grace_seconds=0)
                finished = {c: len(refunds.made[c]) for c in await refunds.finished(faulty)}
                faulty.on_commit = land
                await server.restart()
                workflows.append(await asyncio.wait_for(job, 15))
            assert {call: len(refunds.made[call]) for call in finished} == finished
        await refunds.check(workflows)
    assert crashes >= 15
    assert set(refunds.repeats().values()) <= {1}

"""A conversation whose runs meet a crash on each side of each of their commits."""

import asyncio
import itertools

import pytest

from tests.crash.test_every_commit import Crash
from tests.support.agents import config, run
from tests.support.faults import Faulty, land
from tests.support.mock import Mock
from tests.support.servers import Server


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_each_run_is_remembered_once(db, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = lambda request: f"Heard {len(request['messages'])}"
        for at in itertools.count():
            request = {"sessionId": "ann", "idempotencyKey": f"turn {at}"}
            crash = faulty.on_commit = Crash(at, lands)
            job = asyncio.create_task(run(server, config(), **request))
            crashed = asyncio.create_task(crash.happened.wait())
            await asyncio.wait([job, crashed], return_when=asyncio.FIRST_COMPLETED)
            job.cancel()
            crashed.cancel()
            faulty.on_commit = land
            if not crash.happened.is_set():
                break
            await server.app.engine.close(grace_seconds=0)
            await server.restart()
            await run(server, config(), **request)

        runs = (await server.get("/agent/sessions/ann"))["runs"]
        answers = [each["messages"][-1]["message"] for each in runs]
        assert at >= 2
        assert answers == [f"Heard {2 * turn + 1}" for turn in range(at + 1)]

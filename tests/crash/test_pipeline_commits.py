"""A pipeline with a parallel stage, with a crash on each side of each of its commits."""

import asyncio
import itertools

import pytest

from tests.crash.test_every_commit import Crash
from tests.support.agents import run
from tests.support.faults import Faulty, land
from tests.support.mock import Mock
from tests.support.servers import Server
from tests.support.teams import child

pytestmark = pytest.mark.full

PAIR = {"name": "pair", "strategy": "parallel", "agents": [child("ann"), child("bob")]}
TEAM = {"name": "team", "strategy": "sequential", "agents": [PAIR, child("cy")]}
ANSWER = "cy: Go\n\nPrevious agent output:\n[ann]: ann: Go\n\n[bob]: bob: Go"


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_each_member_runs_once(db, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = lambda request: f"{request['model']}: {request['messages'][-1]['content']}"
        for at in itertools.count():
            crash = faulty.on_commit = Crash(at, lands)
            job = asyncio.create_task(run(server, TEAM, idempotencyKey=f"job {at}"))
            crashed = asyncio.create_task(crash.happened.wait())
            await asyncio.wait([job, crashed], return_when=asyncio.FIRST_COMPLETED)
            job.cancel()
            crashed.cancel()
            faulty.on_commit = land
            if not crash.happened.is_set():
                break
            await server.app.engine.close(grace_seconds=0)
            await server.restart()
            status = await run(server, TEAM, idempotencyKey=f"job {at}")
            assert status["output"]["result"] == ANSWER
        assert at >= 10
        for name in ("ann", "bob", "cy"):
            assert (await server.get("/agent/executions", agentName=name))["totalHits"] == at + 1

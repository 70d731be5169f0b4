"""A plan that fails its validation, with a crash on each side of each of the run's commits."""

import asyncio
import itertools
import json

import pytest

from tests.crash.test_every_commit import Crash
from tests.support.agents import http, run
from tests.support.faults import Faulty, land
from tests.support.mock import Mock
from tests.support.plans import op, plan, planning, step
from tests.support.servers import Server
from tests.support.teams import child

pytestmark = pytest.mark.full

PLAN = plan(
    step("write", {"tool": "save", "generate": {"instructions": "Write"}}),
    validation=[op("check") | {"success_condition": "false"}],
)
REPLIES = {"planner": json.dumps(PLAN), "boss": '{"text": "Hi"}', "rescuer": "Rescued"}


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_only_the_call_in_flight_is_repeated(db, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = lambda request: REPLIES[request["model"]]
        agent = planning(http(mock, "save"), http(mock, "check"), fallback=child("rescuer"))
        for at in itertools.count():
            mock.requests.clear()
            mock.tool_calls.clear()
            crash = faulty.on_commit = Crash(at, lands)
            job = asyncio.create_task(run(server, agent, idempotencyKey=f"job {at}"))
            crashed = asyncio.create_task(crash.happened.wait())
            await asyncio.wait([job, crashed], return_when=asyncio.FIRST_COMPLETED)
            job.cancel()
            crashed.cancel()
            faulty.on_commit = land
            if not crash.happened.is_set():
                break
            await server.app.engine.close(grace_seconds=0)
            await server.restart()
            status = await run(server, agent, idempotencyKey=f"job {at}")
            assert status["output"]["result"] == "Rescued"
            assert {call["name"] for call in mock.tool_calls} == {"save", "check"}
            assert len(mock.requests) + len(mock.tool_calls) in (5, 6)
        assert at >= 10

"""A plan that fails its validation, with a crash on each side of each of the run's commits."""

import json

import pytest

from tests.support.agents import http, run
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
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
        finished = 0
        jobs = crash_at_each_commit(
            server, faulty, lands, lambda key: run(server, agent, idempotencyKey=key)
        )
        async for status in jobs:
            assert status["output"]["result"] == "Rescued"
            assert {call["name"] for call in mock.tool_calls} == {"save", "check"}
            assert len(mock.requests) + len(mock.tool_calls) in (5, 6)
            mock.requests.clear()
            mock.tool_calls.clear()
            finished += 1
        assert finished > 10

"""A pipeline with a parallel stage, with a crash on each side of each of its commits."""

import pytest

from tests.support.agents import run
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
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
        jobs = crash_at_each_commit(
            server, faulty, lands, lambda key: run(server, TEAM, idempotencyKey=key)
        )
        answers = [status["output"]["result"] async for status in jobs]
        assert set(answers) == {ANSWER}
        assert len(answers) > 10
        for name in ("ann", "bob", "cy"):
            assert (await server.get("/agent/executions", agentName=name))["totalHits"] == len(
                answers
            )

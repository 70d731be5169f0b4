"""Members that take turns, with a crash on each side of each commit."""

import re

import pytest

from tests.support.agents import start
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
from tests.support.mock import Mock
from tests.support.servers import Server
from tests.support.teams import child

pytestmark = pytest.mark.full

PANEL = {
    "name": "panel",
    "agents": [child("ann"), child("bob")],
    "maxTurns": 2,
    "allowedTransitions": {"ann": ["bob"], "bob": ["ann"]},
}
ANN_FIRST = "Go\n\n[ann]: I heard 0\n\n[bob]: I heard 1"
BOB_FIRST = "Go\n\n[bob]: I heard 0\n\n[ann]: I heard 1"
ANSWERS = {"round_robin": [ANN_FIRST], "random": [ANN_FIRST, BOB_FIRST], "manual": [BOB_FIRST]}


def count_replies(request):
    return f"I heard {len(re.findall('I heard', request['messages'][-1]['content']))}"


async def see_through(server, strategy, key):
    id = await start(server, PANEL | {"strategy": strategy}, idempotencyKey=key)
    while not (status := await server.agent(id))["isComplete"]:
        offered = status["pendingTool"]["parameters"]["agents"]
        await server.post(f"/agent/{id}/respond", {"selected": offered[-1]})
    return status["output"]["result"]


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("strategy", ANSWERS)
async def test_each_turn_is_taken_once(db, strategy, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = count_replies
        jobs = crash_at_each_commit(
            server, faulty, lands, lambda key: see_through(server, strategy, key)
        )
        answers = [answer async for answer in jobs]
        assert set(answers) <= set(ANSWERS[strategy])
        assert len(answers) > 6
        for name in ("ann", "bob"):
            assert (await server.get("/agent/executions", agentName=name))["totalHits"] == len(
                answers
            )

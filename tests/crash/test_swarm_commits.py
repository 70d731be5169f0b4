"""A swarm, with a crash on each side of each of its commits."""

import pytest

from tests.support.agents import last_said, run
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
from tests.support.mock import Mock, calls
from tests.support.servers import Server
from tests.support.teams import child

pytestmark = pytest.mark.full

RULE = {"type": "on_text_mention", "text": "ask bob", "target": "bob"}
SWARM = child("desk", strategy="swarm", agents=[child("ann"), child("bob")], handoffs=[RULE])
TRANSCRIPT = "Go\n\n[desk]: Transferred to ann: Yours\n\n[ann]: Ask Bob\n\n[bob]: Done\n\n"


def swarming(request):
    """The summing-up repeats what it was sent."""
    if not request.get("tools"):
        return last_said(request)
    transfer = calls(("desk_transfer_to_ann", {"message": "Yours"}))
    return {"desk": transfer, "ann": "Ask Bob", "bob": "Done"}[request["model"]]


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_each_member_speaks_once(db, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = swarming
        jobs = crash_at_each_commit(
            server, faulty, lands, lambda key: run(server, SWARM, idempotencyKey=key)
        )
        answers = [status["output"]["result"] async for status in jobs]
        assert all(answer.startswith(TRANSCRIPT) for answer in answers)
        assert len(answers) > 10
        for name in ("ann", "bob"):
            assert (await server.get("/agent/executions", agentName=name))["totalHits"] == len(
                answers
            )

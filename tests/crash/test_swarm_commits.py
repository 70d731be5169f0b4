"""A swarm, with a crash on each side of each of its commits."""

import asyncio
import itertools

import pytest

from tests.crash.test_every_commit import Crash
from tests.support.agents import last_said, run
from tests.support.faults import Faulty, land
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
        for at in itertools.count():
            crash = faulty.on_commit = Crash(at, lands)
            job = asyncio.create_task(run(server, SWARM, idempotencyKey=f"job {at}"))
            crashed = asyncio.create_task(crash.happened.wait())
            await asyncio.wait([job, crashed], return_when=asyncio.FIRST_COMPLETED)
            job.cancel()
            crashed.cancel()
            faulty.on_commit = land
            if not crash.happened.is_set():
                break
            await server.app.engine.close(grace_seconds=0)
            await server.restart()
            status = await run(server, SWARM, idempotencyKey=f"job {at}")
            assert status["output"]["result"].startswith(TRANSCRIPT)
        assert at >= 10
        for name in ("ann", "bob"):
            assert (await server.get("/agent/executions", agentName=name))["totalHits"] == at + 1

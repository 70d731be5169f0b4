"""`handoff` and `router`, with a crash on each side of each commit."""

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

TEAMS = {
    "handoff": ({}, "Summed up"),
    "router": ({"strategy": "router", "router": child("triage"), "maxTurns": 1}, "Summed up"),
    "transfer": ({"tools": [{"name": "pay"}]}, {"direct": None, "tech": "Fixed"}),
}


def brain(request):
    if request["model"] == "tech":
        return "Fixed"
    if request.get("tools"):
        return calls(("desk_transfer_to_tech", {}))
    replies = last_said(request).count("[tech]: Fixed")
    if "Which agent" in last_said(request):
        return "DONE" if replies else "tech"
    return "Summed up" if replies == 1 else "Lost"


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("kind", TEAMS)
async def test_the_chosen_member_runs_once(db, kind, lands):
    faulty, (settings, answer) = Faulty(), TEAMS[kind]
    team = child("desk", agents=[child("tech")]) | settings
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = brain
        for at in itertools.count():
            crash = faulty.on_commit = Crash(at, lands)
            job = asyncio.create_task(run(server, team, idempotencyKey=f"job {at}"))
            crashed = asyncio.create_task(crash.happened.wait())
            await asyncio.wait([job, crashed], return_when=asyncio.FIRST_COMPLETED)
            job.cancel()
            crashed.cancel()
            faulty.on_commit = land
            if not crash.happened.is_set():
                break
            await server.app.engine.close(grace_seconds=0)
            await server.restart()
            status = await run(server, team, idempotencyKey=f"job {at}")
            assert status["output"]["result"] == answer
        assert at >= 4
        assert (await server.get("/agent/executions", agentName="tech"))["totalHits"] == at + 1

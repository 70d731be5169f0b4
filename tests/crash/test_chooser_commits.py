"""`handoff` and `router`, with a crash on each side of each commit."""

import pytest

from tests.support.agents import ended, last_said, run, start
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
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
        jobs = crash_at_each_commit(
            server, faulty, lands, lambda key: run(server, team, idempotencyKey=key)
        )
        answers = [status["output"]["result"] async for status in jobs]
        assert answers == [answer] * len(answers)
        assert len(answers) > 4
        assert (await server.get("/agent/executions", agentName="tech"))["totalHits"] == len(
            answers
        )


async def route_to_tech(server, key):
    """A report needs no poll, which a crash could leave unanswered until its timeout."""
    team = child("desk", strategy="router", router={"taskName": "pick"}, agents=[child("tech")])
    id = await start(server, team, idempotencyKey=key)
    for turn in (1, 2):
        asked = await server.task(id, f"pick__{turn}")
        if asked["status"] != "COMPLETED":
            await server.report(asked, output={"selected_agent": "tech"})
    return (await ended(server, id))["output"]["result"]


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_the_member_that_a_function_chose_runs_once(db, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = brain
        jobs = crash_at_each_commit(server, faulty, lands, lambda key: route_to_tech(server, key))
        answers = [answer async for answer in jobs]
        assert set(answers) == {"Summed up"}
        assert len(answers) > 4
        assert (await server.get("/agent/executions", agentName="tech"))["totalHits"] == len(
            answers
        )

"""Budgets where they meet the inbox, `why`, teams, plans and other nodes."""

import json

import pytest

from tests.support.agents import Held, config, ended, http, run, start
from tests.support.api import agent_task, eventually
from tests.support.mock import calls
from tests.support.pauses import answer, next_pause, pauses_of
from tests.support.plans import op, plan, planning, step
from tests.support.servers import Server
from tests.support.teams import as_tool, child

ONE_THEN_ASK = {"maxModelCalls": 1, "onLimit": "ask"}


async def cause_of(server, id, kind):
    async def found():
        causes = (await server.get(f"/workflow/{id}/why"))["causes"]
        return next((cause for cause in causes if cause["kind"] == kind), None)

    return await eventually(found)


async def test_a_budget_that_would_have_no_effect_is_refused(server):
    budget = {"maxTokens": 1}
    reply = await server.send("POST", "/agent/deploy", {"agentConfig": config(), "budget": budget})
    assert reply.status == 400 and "A deploy takes no `budget`" in reply.body["message"]
    id = await server.start([agent_task(executionId="run", prompt="Yes", budget=budget)])
    assert "no 'budget' on a resume" in (await server.ended(id))["reasonForIncompletion"]


async def test_a_held_child_names_the_budget_until_the_inbox_tops_it_up(server, mock):
    mock.script(calls(("clerk", {"request": "File it"})), filing := Held("Filed"), "Done")
    id = await start(server, child("lead", as_tool(child("clerk"))), budget=ONE_THEN_ASK)
    pause = await next_pause(server, id)
    clerk = (await cause_of(server, id, "limit"))["path"][-1]["executionId"]
    cause = await cause_of(server, clerk, "limit")
    assert "maxModelCalls is 1, and 1 spent" in cause["message"]
    assert cause["details"] == {"setting": "budget", "executionId": id, "pauseId": pause["id"]}

    assert (await answer(server, pause, response={"maxModelCalls": -1})).status == 400
    for _ in range(2):
        assert (await answer(server, pause, response={"maxModelCalls": 2})).status == 200
    await filing.reached.wait()
    assert [c["kind"] for c in (await server.get(f"/workflow/{id}/why"))["causes"]] == ["working"]
    filing.release()
    assert (await ended(server, id))["status"] == "COMPLETED"
    root = (await server.get(f"/workflow/{id}/usage"))["runs"][0]
    assert root["budget"] == {"limits": {"maxModelCalls": 3}, "spent": {"maxModelCalls": 3}}


@pytest.mark.parametrize(
    ("strategy", "choice"),
    [("handoff", "clerk"), ("swarm", calls(("helper_transfer_to_clerk", {"message": "Go"})))],
)
async def test_a_team_that_hands_over_has_one_budget(server, mock, strategy, choice):
    mock.brain = lambda _: calls(("look", {}))
    mock.script(choice)
    team = config(strategy=strategy, agents=[child("clerk", http(mock, "look"))])
    status = await run(server, team | {"budget": {"maxModelCalls": 3}})
    assert "'helper' is used up" in status["reasonForIncompletion"]
    assert [request["model"] for request in mock.requests] == ["test", "clerk", "clerk"]


async def test_a_planner_and_a_fallback_share_the_budget(server, mock):
    mock.script(json.dumps(plan(step("a", op("unheard_of")))), "Done by hand")
    agent = planning(http(mock, "look"), fallback=child("rescuer"), budget=ONE_THEN_ASK)
    id = await start(server, agent)
    pause = await next_pause(server, id)
    assert (pause["kind"], pause["executionId"], len(mock.requests)) == ("budget", id, 1)
    await answer(server, pause, response={"approved": True})
    assert (await ended(server, id))["output"]["result"] == "Done by hand"


@pytest.mark.full
async def test_nodes_share_a_budget_and_any_takes_the_top_up(postgres_db, mock):
    mock.brain = lambda _: calls(("look", {}))
    members = [child(f"member{place}", http(mock, "look")) for place in range(6)]
    team = config(strategy="parallel", agents=members, budget=ONE_THEN_ASK | {"maxModelCalls": 8})
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        id = await start(one, team)
        first = await next_pause(other, id)
        await answer(other, first, response={"approved": True})
        await eventually(lambda: len(mock.requests) >= 16)
        second = await next_pause(one, id)
        assert second["details"]["spent"] == {"maxModelCalls": 16}
        assert len(await pauses_of(other, id)) == 1
        await answer(one, second, response={"approved": False})
        assert "A top-up was refused" in (await ended(other, id))["reasonForIncompletion"]
    assert len(mock.requests) == 16

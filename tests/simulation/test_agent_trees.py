"""Failures between an agent and the agents that it runs."""

from tenuto.model.agent_client import KEY_HEADER
from tests.simulation.weather import CRASHES
from tests.support import agents
from tests.support.teams import as_tool, child, delegator


async def test_each_generation_runs_once(simulate, mock):
    mock.brain = delegator
    boss = child("boss", as_tool(child("manager", as_tool(child("clerk")))))
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await agents.start(sim, boss, idempotencyKey=f"job {n}")
            assert (await agents.ended(sim, id))["output"]["result"] == "boss is done"

        await sim.each(4, play)
        assert (await sim.get("/agent/executions", agentName="clerk"))["totalHits"] == 4


async def test_a_stop_that_races_a_childs_start_still_ends_the_tree(simulate, mock):
    mock.brain = delegator
    boss = child("boss", as_tool(child("manager", as_tool(child("clerk", agents.human())))))
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await agents.start(sim, boss, idempotencyKey=f"job {n}")
            await sim.task(id, "call_1_0")
            await sim.post(f"/agent/{id}/stop")
            assert (await agents.ended(sim, id))["output"]["finishReason"] == "STOPPED"

        await sim.each(4, play)


async def test_crashes_neither_lose_nor_repeat_a_nested_teams_events(simulate, mock):
    mock.brain = delegator
    team = child("clerk", agents.human())
    for name in ("parallel", "round_robin", "sequential"):
        team = {"name": name, "strategy": name, "agents": [team], "maxTurns": 1}
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await agents.start(sim, team, idempotencyKey=f"job {n}")
            await sim.agent(id)
            await sim.post(f"/agent/{id}/respond", {"response": "Yes"}, headers={KEY_HEADER: "key"})
            await agents.ended(sim, id)
            return id

        ids = await sim.each(3, play)
        await sim.clear_up()
        in_clerk = ["thinking", "waiting", "tool_call", "tool_result", "thinking"]
        for id in ids:
            types = [event["type"] for event in await agents.all_events(sim.any_node(), id)]
            assert types == [*["handoff"] * 3, *in_clerk, "done"]

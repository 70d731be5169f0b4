"""Failures between a workflow and the agent run that works for it."""

import asyncio

from tests.simulation.cast import Tally, agent_runs, delegate, echo
from tests.simulation.weather import CALM, CRASHES, OUTAGES, ROUGH
from tests.support import agents
from tests.support.api import by_ref, eventually, task
from tests.support.mock import calls


async def test_a_parent_starts_one_child(simulate, mock):
    async with simulate(CRASHES.but(crash_before_commit=0.2, crash_after_commit=0.2)) as sim:
        echo(sim, mock)

        async def play(n):
            workflow = await sim.ended(await sim.start([delegate(f"job {n}")]))
            assert (workflow["status"], workflow["output"]["text"]) == ("COMPLETED", f"job {n}")

        await sim.each(8, play)
        assert await agent_runs(sim) == 8
        assert sim.crashes


async def test_a_child_that_finishes_first_or_twice_moves_its_parent_once(simulate, mock):
    after = Tally()
    async with simulate(OUTAGES.but(repeated_wake=1), functions={"after": after}) as sim:
        echo(sim, mock)

        async def play(n):
            key = {"idempotencyKey": f"child {n}"}
            child = await agents.start(sim, agents.config(), **key)
            if n % 2:
                await agents.ended(sim, child)
            workflow = await sim.ended(await sim.start([delegate(**key), task("after")]))
            assert by_ref(workflow)["agent"]["outputData"]["executionId"] == child
            return workflow["workflowId"]

        assert after.calls == dict.fromkeys(await sim.each(6, play), 1)
        assert len(mock.requests) == 6


async def test_a_wake_that_arrives_during_a_poll_is_kept(simulate, mock):
    async with simulate(CALM.but(late_read=1)) as sim:
        echo(sim, mock)

        async def play(_):
            id = await sim.start([delegate(pollIntervalSeconds=3600)])
            assert (await sim.ended(id))["status"] == "COMPLETED"

        for _ in range(4):
            await sim.each(3, play)


async def test_a_cancel_that_races_a_start_leaves_no_run_going(simulate, mock):
    mock.brain = agents.Held("Never said")
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await sim.start([delegate()])
            await sim.pause(n)
            await sim.call("DELETE", f"/workflow/{id}")

        async def all_are_cancelled():
            return await agent_runs(sim, status="TERMINATED") == 10

        await sim.each(10, play)
        await eventually(all_are_cancelled)
        assert await agent_runs(sim) == 10


async def test_of_a_cancel_and_a_completion_the_first_commit_wins(simulate):
    async with simulate(CRASHES) as sim:

        async def cancel(id):
            await sim.pause()
            return (await sim.send("DELETE", f"/workflow/{id}")).status

        async def complete(given):
            await sim.pause()
            await sim.report(given, output={"done": True})

        async def play(n):
            id = await sim.start([task(f"work{n}")])
            given = await sim.poll(f"work{n}")
            reply, _ = await asyncio.gather(cancel(id), complete(given))
            workflow = await sim.workflow(id)
            (work,) = workflow["tasks"]
            assert (reply, workflow["status"], work["status"], work["outputData"]) in [
                (200, "TERMINATED", "CANCELED", {}),
                (409, "COMPLETED", "COMPLETED", {"done": True}),
            ]

        await sim.each(10, play)


async def test_a_resume_delivered_twice_does_not_approve_the_next_call(simulate, mock):
    def think(request):
        return calls(("pay", {"payment": len(agents.results(request))}))

    mock.brain = think
    async with simulate(CRASHES.but(repeated_request=1)) as sim:
        agent = agents.config(agents.http(mock, "pay", gated=True) | {"onUnknownOutcome": "retry"})

        async def asked_about(id, payment):
            def is_asking(status):
                return status.get("pendingTool", {}).get("parameters") == {"payment": payment}

            await sim.agent(id, is_asking)

        async def play(n):
            id = await agents.start(sim, agent, idempotencyKey=str(n))
            for payment in range(2):  # the same answer to both
                await asked_about(id, payment)
                key = {"Idempotency-Key": "the first answer"}
                await sim.post(f"/agent/{id}/respond", {"approved": True}, headers=key)
            return id

        for id in await sim.each(5, play):
            assert [bool(pause.closed) for pause in (await sim.stored(id)).pauses] == [True, False]
        assert {call["body"]["payment"] for call in mock.tool_calls} == {0}


async def test_parents_and_children_finish_when_wakes_are_lost(simulate, mock):
    async with simulate(ROUGH.but(lost_wake=0.7)) as sim:
        echo(sim, mock)

        async def play(n):
            id = await sim.start([delegate(f"job {n}")])
            assert (await sim.ended(id))["output"]["text"] == f"job {n}"

        await sim.each(8, play)
        assert len(mock.requests) == 8

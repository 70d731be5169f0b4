"""Failures of those who hold a task, or follow a stream."""

import asyncio
from contextlib import aclosing, suppress
from functools import partial

import aiohttp

from tenuto.engine.retrying import apply_with_retry
from tenuto.model.errors import UnavailableError
from tenuto.rules.tasks.claims import release_node
from tests.simulation.cast import Tally
from tests.simulation.weather import CRASHES, OUTAGES
from tests.support import agents
from tests.support.api import eventually, task
from tests.support.mock import calls
from tests.support.workflows import governed


async def test_a_worker_that_outlives_its_lease_is_not_heard(simulate):
    policy = {"responseTimeoutSeconds": 600, "retryCount": 1, "retryDelaySeconds": 0}
    async with simulate(OUTAGES) as sim:

        async def take(n):
            await sim.start([governed(f"work{n}", **policy)])
            return await sim.poll(f"work{n}")

        async def race(n):
            heir = await sim.poll(f"work{n}")
            reports = [(slow[n], "slow"), (heir, "heir")]
            await asyncio.gather(*(sim.report(given, output={"by": by}) for given, by in reports))
            workflow = await sim.ended(heir["workflowInstanceId"])
            assert [attempt["status"] for attempt in workflow["tasks"]] == [
                "TIMED_OUT",
                "COMPLETED",
            ]
            assert workflow["output"] == {"by": "heir"}

        slow = await sim.each(6, take)
        for given in slow:
            await eventually(partial(_is_delivered, sim, given))
        sim.leap(601)
        await sim.each(6, race)


async def test_a_handler_that_outlives_its_lease_is_not_heard(simulate):
    gates = {}
    work = Tally(lambda given: gates[given.input_data["n"]].wait())
    async with simulate(OUTAGES, functions={"work": work}) as sim:

        async def play(n):
            gates[n] = asyncio.Event()
            id = await sim.start([task("work", inputs={"n": n})])
            await eventually(lambda: work.calls[id])
            holder = (await sim.stored(id)).tasks[0].node
            others = [node for node in sim.nodes if node.engine.node.node != holder]
            mailboxes = (others or sim.nodes)[0].engine._mailboxes
            await apply_with_retry(mailboxes, id, partial(release_node, node=holder))
            await eventually(lambda: work.calls[id] > 1)
            gates[n].set()
            assert (await sim.ended(id))["output"]["call"] > 1

        await sim.each(6, play)


async def test_a_long_poll_whose_client_has_gone_costs_no_timeout(simulate):
    async with simulate(CRASHES.but(slow_commit=1)) as sim:
        ids = await sim.each(6, lambda _: sim.start([task("work")]))

        async def leave(_):
            """At any point before the reply is written."""
            for _ in range(5):
                poll = sim.any_node().app.services.tasks.poll("work", 2, 5, "gone")
                with suppress(TimeoutError, UnavailableError):
                    async with asyncio.timeout(3 * sim.moment()), poll:
                        await asyncio.Future()

        async def leave_with_a_claim():
            claimed = []
            with suppress(ConnectionResetError, UnavailableError):
                async with sim.any_node().app.services.tasks.poll("work", 2, 5, "gone") as claimed:
                    raise ConnectionResetError
            return claimed

        await sim.each(4, leave)
        await sim.clear_up()
        await eventually(leave_with_a_claim)  # by chance, all the others may have left too soon
        given = [await sim.poll("work") for _ in ids]
        assert {(t["workflowInstanceId"], t["retryCount"]) for t in given} == {(i, 0) for i in ids}
        assert any(t["pollCount"] > 1 for t in given)


async def test_a_stream_keeps_its_order_across_nodes_and_reconnections(simulate, mock):
    def think(request):
        return "Done" if len(agents.results(request)) == 9 else calls(*[("look", {})] * 3)

    mock.brain = think
    async with simulate(CRASHES) as sim:
        id = await agents.start(sim, agents.config(agents.http(mock, "look")), idempotencyKey="k")

        async def follow(_):
            seen = []
            while not seen or seen[-1]["type"] != "done":
                if (node := sim.any_node()).crashed:
                    await sim.pause()
                    continue
                with suppress(aiohttp.ClientError, AssertionError):  # refused while it stops
                    async with aclosing(node.events(id, seen[-1]["id"] if seen else 0)) as events:
                        async for event in events:
                            seen.append(event)
                            if sim.chance.random() < 0.3:
                                break
            return seen

        readers = await sim.each(3, follow)
        await sim.clear_up()
        whole = await agents.all_events(sim.any_node(), id)
        assert readers == [whole] * 3
        assert [event["id"] for event in whole] == list(range(1, len(whole) + 1))
        assert sum(event["type"] == "tool_result" for event in whole) == 9


async def _is_delivered(sim, given):
    return not (await sim.stored(given["workflowInstanceId"])).tasks[0].node

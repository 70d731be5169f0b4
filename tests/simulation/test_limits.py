"""Limits hold through crashes, lost replies and racing nodes, and leave no slot taken."""

import asyncio

from tests.simulation.weather import ROUGH
from tests.support.api import eventually
from tests.support.workflows import governed


async def test_a_concurrency_limit_is_never_passed_and_every_task_gets_its_turn(simulate):
    async with simulate(ROUGH) as sim:
        ids = await sim.each(8, lambda _: sim.start([governed("work", concurrentExecLimit=2)]))
        unfinished, in_hand = set(ids), set()

        async def work():
            for given in await sim.get("/tasks/poll/batch/work", timeout=20):
                in_hand.add(id := given["workflowInstanceId"])
                assert len(in_hand) <= 2
                await asyncio.sleep(5 * sim.moment())
                in_hand.discard(id)
                await sim.report(given)
                unfinished.discard(id)
            return not unfinished

        await sim.each(4, lambda _: eventually(work, 25))
        await sim.clear_up()
        assert await sim.nodes[0].store.select("SELECT * FROM slots") == []

"""Posted messages, while nodes fail."""

from tests.simulation.weather import CRASHES
from tests.support.api import task


async def test_a_crash_neither_loses_a_message_nor_hands_it_out_twice(simulate):
    pulls = [task(f"pull{n}", "PULL_WORKFLOW_MESSAGES", {"batchSize": 100}) for n in range(3)]
    async with simulate(CRASHES) as sim:
        id = await sim.start([task("gate"), *pulls])
        accepted = [await sim.post(f"/workflow/{id}/messages", {"n": n}) for n in range(3)]
        await sim.report(await sim.poll("gate"))
        await sim.task(id, "pull1")
        rows = await sim.stored(id)
        taken = [m["id"] for done in rows.tasks for m in done.output.get("messages", ())]
        assert [message for message in taken if message in accepted] == accepted
        assert rows.execution.inbox == []

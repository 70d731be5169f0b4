"""Posted messages, while nodes fail."""

from tests.simulation.weather import CRASHES
from tests.support.agents import config, ended, results, start, worker
from tests.support.api import task
from tests.support.mock import calls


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
        assert rows.execution.posted == []


async def test_a_crash_does_not_leave_an_agent_waiting_for_a_message_that_came(simulate, mock):
    mock.brain = lambda request: "Heard" if results(request) else calls(("listen", {}))
    agent = config(worker("listen", toolType="pull_workflow_messages"))
    async with simulate(CRASHES) as sim:
        id = await start(sim, agent, idempotencyKey="once")
        await sim.agent(id)
        await sim.send("POST", f"/workflow/{id}/messages", {"n": 1})
        assert (await ended(sim, id))["output"]["result"] == "Heard"
        [batch] = results(mock.requests[-1])
        assert [message["payload"] for message in batch["messages"]] == [{"n": 1}]

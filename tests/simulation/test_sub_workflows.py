"""Failures between a workflow and the workflows that it starts."""

from tests.simulation.cast import Tally
from tests.simulation.weather import CRASHES, ROUGH
from tests.support.api import eventually, task
from tests.support.children import register, sub
from tests.support.workflows import terminate


async def test_each_way_to_start_a_workflow_starts_one(simulate):
    work = Tally()
    async with simulate(ROUGH, functions={"work": work}) as sim:
        await register(sim, "other", task("work"))
        start = task("go", "START_WORKFLOW", {"startWorkflow": {"name": "other"}})
        tasks = [sub("s", task("work")), start, terminate("t", "FAILED")]

        async def play(_):
            run = await sim.ended(await sim.start(tasks, failureWorkflow="other"))
            child, started, _ = (task["outputData"] for task in run["tasks"])
            follower = run["output"]["conductor.failure_workflow"]
            return child["subWorkflowId"], started["workflowId"], follower

        ids = {id for three in await sim.each(4, play) for id in three}
        await eventually(lambda: work.calls.keys() >= ids)
        assert (len(ids), work.calls.keys()) == (12, ids)


async def test_a_cancel_that_races_nested_starts_leaves_nothing_going(simulate):
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await sim.start([sub("s", sub("inner", task("ask", "HUMAN")))])
            await sim.pause(n)
            await sim.call("DELETE", f"/workflow/{id}")

        async def all_are_over():
            known = list(sim.executions)
            for rows in filter(None, [await sim.stored(id) for id in known]):
                if not rows.execution.ended or any(task.node for task in rows.tasks):
                    return False
            return known == list(sim.executions)

        await sim.each(8, play)
        await eventually(all_are_over)

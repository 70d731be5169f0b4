"""Failures while an operator reopens runs."""

import pytest

from tests.simulation.cast import Tally
from tests.simulation.weather import CRASHES
from tests.support.api import eventually, task
from tests.support.children import child_of, sub


@pytest.mark.parametrize("asked_of", ["parent", "child"])
async def test_a_retry_that_is_cut_short_is_finished_by_the_next(simulate, asked_of):
    paid = Tally()
    async with simulate(CRASHES, functions={"paid": paid}) as sim:

        async def answer(id, status):
            async def open_question():
                last = (await sim.workflow(id))["tasks"][-1]
                return (last["taskType"], last["status"]) == ("HUMAN", "IN_PROGRESS") and last

            asked = await eventually(open_question)
            result = {"workflowInstanceId": id, "taskId": asked["taskId"], "status": status}
            await sim.post("/tasks", result)

        async def play(_):
            id = await sim.start([sub("s", task("paid"), task("ask", "HUMAN"))])
            child = await child_of(sim, id, "s")
            await answer(child, "FAILED")
            assert (await sim.ended(id))["status"] == "FAILED"
            reply = await sim.send(
                "POST", f"/workflow/{id if asked_of == 'parent' else child}/retry"
            )
            assert reply.status in (204, 409)  # 409 if an earlier try got through
            await answer(child, "COMPLETED")
            assert (await sim.ended(id))["status"] == "COMPLETED"
            return child

        assert set(await sim.each(3, play)) == paid.calls.keys()

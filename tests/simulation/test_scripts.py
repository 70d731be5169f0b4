"""Scripts in runs whose server crashes."""

from tests.simulation.weather import CRASHES
from tests.support.api import task


async def test_a_script_that_a_crash_cut_short_is_run_again(simulate):
    tasks = [
        task("double", "INLINE", {"expression": "$.n * 2", "n": "${workflow.input.n}"}),
        task("add", "JSON_JQ_TRANSFORM", {"queryExpression": ".result + 1"}),
    ]
    tasks[1]["inputParameters"]["result"] = "${double.output.result}"
    async with simulate(CRASHES) as sim:
        ids = await sim.each(3, lambda n: sim.start(tasks, {"n": n}))
        ended = await sim.each(3, lambda n: sim.ended(ids[n]))
        assert [workflow["output"]["result"] for workflow in ended] == [1, 3, 5]
        assert [len(workflow["tasks"]) for workflow in ended] == [2, 2, 2]

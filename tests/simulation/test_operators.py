"""Loops, scripted branches and waits, while servers die."""

from tests.simulation.weather import CALM, CRASHES
from tests.support.api import by_ref, task
from tests.support.workflows import dynamic_fork, loop, switch


async def test_a_script_whose_answer_is_lost_is_asked_again(simulate):
    branch = switch("s", "${l.output.iteration}", odd=[task("odd", "NOOP")])
    branch |= {"evaluatorType": "javascript", "expression": "$.on % 2 ? 'odd' : 'even'"}
    forked = dynamic_fork("f", forkTaskType="NOOP", forkTaskInputs=[1])
    condition = "$.l['iteration'] < 3 && $.l[1].s.selectedCase == 'odd' && $.s.selectedCase != ''"
    async with simulate(CRASHES.but(crash_before_commit=0.1, crash_after_commit=0.1)) as sim:
        workflow = await sim.ended(await sim.start([loop("l", condition, branch, *forked)]))
        assert workflow["status"] == "COMPLETED", workflow["reasonForIncompletion"]
        refs = [each["referenceTaskName"] for each in workflow["tasks"]]
        assert [ref for ref in refs if "odd" in ref] == ["odd__1", "odd__3"]
        assert len(refs) == len(set(refs)) == 15


async def test_a_broken_condition_fails_its_loop(simulate):
    async with simulate(CALM) as sim:
        workflow = await sim.ended(await sim.start([loop("l", "$.no.such", task("a", "NOOP"))]))
        assert by_ref(workflow)["l"]["status"] == "FAILED_WITH_TERMINAL_ERROR"
        assert "loopCondition" in workflow["reasonForIncompletion"]


async def test_an_endless_loop_lets_others_run_and_can_be_terminated(simulate):
    async with simulate(CALM) as sim:
        endless = await sim.start([loop("l", "true", task("a", "NOOP"))])
        assert (await sim.ended(await sim.start([task("a", "NOOP")])))["status"] == "COMPLETED"
        # On PostgreSQL, through the node that is not turning the loop.
        bystander = min(sim.nodes, key=lambda node: node.engine.node.is_first_for(endless))
        await bystander.task(endless, "l", lambda looping: looping["iteration"] > 300)
        await bystander.call("DELETE", f"/workflow/{endless}")
        assert (await sim.ended(endless))["status"] == "TERMINATED"


async def test_a_restart_does_not_reset_the_clock_of_a_wait(simulate):
    async with simulate(CALM) as sim:
        id = await sim.start([task("w", "WAIT", {"duration": "1h"})])
        sim.leap(3000)
        sim.nodes[0].crashed = True
        await sim.clear_up()
        assert (await sim.workflow(id))["status"] == "RUNNING"
        sim.leap(600)
        assert (await sim.ended(id))["status"] == "COMPLETED"

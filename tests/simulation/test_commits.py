"""Failures around a commit, and of what a node remembers of it.

Poison runs and poison data need no schedule, and are in tests/engine/test_poison.py.
"""

import asyncio

from tenuto.engine import mailboxes
from tenuto.model.tasks import TaskResult, TaskStatus
from tests.simulation.cast import Tally, refund
from tests.simulation.weather import CALM, CRASHES, OUTAGES, ROUGH
from tests.support.api import by_ref, eventually, task
from tests.support.workflows import fork


async def test_a_restart_after_a_kill_carries_every_job_on(simulate, mock):
    async with simulate(CRASHES) as sim:
        refunds = await refund(sim, mock, jobs=4)
        assert sim.crashes
        assert max(refunds.repeats().values(), default=0) <= sim.crashes


async def test_nothing_escapes_from_a_group_commit_that_fails(simulate):
    unclaimed = []

    async def look_for_claim(given):
        rows = await sim.stored(given.workflow_instance_id)
        if rows is None or not any(t.id == given.task_id and t.node for t in rows.tasks):
            unclaimed.append(given)

    work = Tally(look_for_claim)
    weather = ROUGH.but(failed_commit=0.2, rolled_back_batch=0.7, slow_commit=1)
    async with simulate(weather, functions={"work": work}) as sim:

        async def play(_):
            id = await sim.start([task("ask", "HUMAN"), task("work")])
            assert await sim.stored(id)
            await sim.report(await sim.task(id, "ask"))
            assert (await sim.stored(id)).tasks[0].status == "COMPLETED"
            await sim.ended(id)
            assert (await sim.stored(id)).execution.status == "COMPLETED"
            return id

        assert work.calls == dict.fromkeys(await sim.each(12, play), 1)
        assert unclaimed == []
        assert sim.struck["rolled_back_batch"] and sim.struck["failed_commit"]


async def test_a_commit_of_unknown_outcome_repeats_no_call(simulate, mock):
    async with simulate(ROUGH.but(commit_in_doubt=0.15)) as sim:
        assert (await refund(sim, mock, jobs=3)).repeats() == {}
        assert sim.struck["commit_in_doubt"]


async def test_a_stale_cache_is_neither_read_nor_written_from(simulate):
    """No wake gets through, so only the revision can tell a node that it is behind."""
    refs = [f"ask{n}" for n in range(12)]
    async with simulate(OUTAGES.but(lost_wake=1, eviction=0.05)) as sim:
        id = await sim.start(fork("all", *([task(ref, "HUMAN")] for ref in refs)))

        async def answer(n):
            await sim.pause(10)
            await sim.report(await sim.task(id, refs[n]), output={"n": n})
            for _ in range(3):
                assert (await sim.task(id, refs[n]))["outputData"] == {"n": n}

        await sim.each(len(refs), answer)
        workflow = await sim.workflow(id)
        assert workflow["output"] == {ref: {"n": n} for n, ref in enumerate(refs)}


async def test_a_step_goes_on_when_its_caller_disconnects(simulate):
    work = Tally()
    weather = ROUGH.but(slow_commit=1, commit_in_doubt=0.5, stray_timer=0, repeated_request=0)
    async with simulate(weather, functions={"work": work}) as sim:

        async def play(_):
            id = await sim.start([task("ask", "HUMAN"), task("work")])
            answer = TaskResult(id, (await sim.task(id, "ask"))["taskId"], TaskStatus.COMPLETED)
            caller = asyncio.create_task(sim.any_node().app.services.tasks.update(answer, "caller"))
            await sim.pause(0.5)
            left_early = caller.cancel()
            await asyncio.gather(caller, return_exceptions=True)
            await eventually(lambda: work.calls[id])  # with no read to nudge the run
            assert (await sim.ended(id))["output"] == {"call": 1}
            return left_early

        assert any(await sim.each(10, play))


async def test_a_full_mailbox_answers_503_and_loses_nothing_that_it_took(simulate, monkeypatch):
    refs = [f"ask{n}" for n in range(30)]
    async with simulate(CALM.but(slow_commit=1)) as sim:
        id = await sim.start(fork("all", *([task(ref, "HUMAN")] for ref in refs)))
        monkeypatch.setattr(mailboxes, "MOST_ENVELOPES", 2)
        replies = await sim.each(
            len(refs), lambda n: sim.any_node().send("POST", f"/tasks/{id}/{refs[n]}/COMPLETED", {})
        )
        tasks = by_ref(await sim.workflow(id))
        outcomes = {(r.status, tasks[ref]["status"]) for ref, r in zip(refs, replies, strict=True)}
        assert outcomes == {(200, "COMPLETED"), (503, "IN_PROGRESS")}


async def test_a_fork_ten_times_as_wide_writes_about_ten_times_as_much(simulate):
    async with simulate(CALM) as sim:

        async def bytes_written(width):
            sim.commits.clear()
            id = await sim.start(fork("all", *([task(f"t{n}", "HUMAN")] for n in range(width))))
            for n in sim.chance.sample(range(width), width):
                await sim.post(f"/tasks/{id}/t{n}/COMPLETED", {"n": n})
            assert len((await sim.ended(id))["output"]) == width
            return sum(len(c.body) + sum(len(row) for *_, row in c.tasks) for c in sim.commits)

        assert await bytes_written(80) < 12 * await bytes_written(8)

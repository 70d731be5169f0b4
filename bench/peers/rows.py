"""What is measured on each peer, and what Tenuto aims for."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bench import streaming, waiting
from bench.peers.polled import polled
from bench.peers.trial import AT_ONCE, TOOL_CALLS, Trial, new_ids, trial_of

Figures = dict[str, float]

LONG_TURNS = 200
KILLED_RUNS, KILLED_TURNS, KILLED_AFTER = 20, 5, 2
AS_QUICK = 1.25  # times as long, to leave room for noise

BEST, BEST_RESUMING = "the best peer", "the best peer that resumes by itself"


@dataclass(frozen=True)
class Target:
    """Tenuto's figure must be below `bound`, or that many times the figure it is `against`."""

    figure: str
    bound: float
    against: str | None = None  # BEST, BEST_RESUMING, or how the names of some peers begin
    more_is_better: bool = False  # then it must be above


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Trial], Awaitable[Figures]]
    targets: list[Target]
    only: tuple[str, ...] = ("",)  # how the names of the peers that it applies to begin
    seconds: float = 120  # for one peer, with its launch and warm-up


async def together(trial: Trial) -> Figures:
    await trial.warm_up()
    runs = trial.peer.runs_together
    cpu, began = trial.cpu_seconds(), time.perf_counter()
    await trial.runs(new_ids(runs), TOOL_CALLS, AT_ONCE)
    seconds, cpu = time.perf_counter() - began, trial.cpu_seconds() - cpu
    return {"Runs a second, 50 at once": runs / seconds, "CPU ms a run": cpu / runs * 1000}


async def alone(trial: Trial) -> Figures:
    await trial.warm_up()
    seconds = await trial.runs(new_ids(trial.peer.runs_alone), TOOL_CALLS)
    return {"One run alone, median ms": statistics.median(seconds) * 1000}


async def long(trial: Trial) -> Figures:
    await trial.warm_up()
    before = trial.stored_bytes()
    [seconds] = await trial.runs(new_ids(1), LONG_TURNS)
    return {"200 steps, s": seconds, "200 steps, MB stored": (trial.stored_bytes() - before) / 1e6}


async def launch(trial: Trial) -> Figures:
    """The last launch is the trial's own, so the rows that follow find the peer running."""
    seconds = []
    for _ in range(trial.peer.launches - 1):
        async with trial_of(trial.peer) as other:
            seconds.append(await _first_run(other))
    seconds.append(await _first_run(trial))
    return {"Launch to first finished run, s": statistics.median(seconds)}


async def _first_run(trial: Trial) -> float:
    began = await trial.launch()
    await trial.runs(new_ids(1), TOOL_CALLS)
    return time.perf_counter() - began


async def restart(trial: Trial) -> Figures:
    """The model holds every run at the same turn, so each peer has the same work left."""
    await trial.warm_up()
    ids, before = new_ids(KILLED_RUNS), await trial.calls()
    hold = f"{trial.stage.model_url}/hold"
    await trial.http.put(hold, json=KILLED_AFTER)
    running = asyncio.create_task(trial.runs(ids, KILLED_TURNS, KILLED_RUNS))
    try:
        while (await trial.calls()).get("held", 0) < KILLED_RUNS:
            if running.done():
                running.result()
            await asyncio.sleep(0.02)
    finally:
        running.cancel()
    await trial.kill()
    await trial.http.delete(hold)
    cut_off = (await trial.calls())["held"]
    began = await trial.launch()
    await trial.collect(ids, KILLED_TURNS)
    seconds = time.perf_counter() - began
    tool_calls = KILLED_RUNS * KILLED_TURNS
    await trial.expect_calls(before, model=tool_calls + KILLED_RUNS + cut_off, tool=tool_calls)
    return {"Restart to 20 runs finished, s": seconds}


# In the order in which they run: `launch` needs a peer that is not yet running.
ROWS = {
    row.name: row
    for row in (
        Row("launch", launch, [Target("Launch to first finished run, s", 1, BEST)]),
        Row(
            "together",
            together,
            [
                Target("Runs a second, 50 at once", 10, BEST, more_is_better=True),
                Target("CPU ms a run", 4, "bare-loop"),
            ],
            seconds=180,
        ),
        Row("alone", alone, [Target("One run alone, median ms", 1 / 3, BEST)]),
        Row(
            "polled",
            polled,
            [Target("Worker workflows a second", 5, "conductor", more_is_better=True)],
            only=("tenuto", "conductor"),
            seconds=240,
        ),
        Row(
            "long",
            long,
            [Target("200 steps, s", 1 / 3, BEST), Target("200 steps, MB stored", 1, BEST)],
        ),
        Row("restart", restart, [Target("Restart to 20 runs finished, s", 1 / 2, BEST_RESUMING)]),
        # These two start servers of their own.
        Row(
            "waiting",
            lambda _: waiting.waiting_for_people(),
            [
                Target(waiting.CPU, 1),
                Target(waiting.MEMORY, 150),
                Target(waiting.START, AS_QUICK),
                Target(waiting.ANSWER, AS_QUICK),
            ],
            only=("tenuto",),
            seconds=900,
        ),
        Row(
            "streaming",
            lambda _: streaming.waiting_on_a_model(),
            [Target(streaming.MEMORY, 1000), Target(streaming.READS, 100)],
            only=("tenuto",),
            seconds=240,
        ),
    )
}

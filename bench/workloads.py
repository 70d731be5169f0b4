"""Each workload gets a fresh server, and yields its figures by name."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from bench.growth import growth
from bench.model import doubled
from bench.rig import Rig, expect
from bench.sessions import sessions

Figures = AsyncIterator[tuple[str, float]]

AT_ONCE = 50
TOOL_CALLS = 3
IDLE_RUNS = 10_000
IDLE_SECONDS = 20


async def throughput(rig: Rig) -> Figures:
    runs = 2000
    await rig.deploy("http")
    async for figure in _under_load(rig, runs):
        yield figure
    expect(
        "Calls", await rig.calls(), {"model": runs * (TOOL_CALLS + 1), "tool": runs * TOOL_CALLS}
    )


async def latency(rig: Rig) -> Figures:
    runs = 200
    await rig.deploy("http")
    cuts = statistics.quantiles([await rig.run(TOOL_CALLS) for _ in range(runs)], n=100)
    expect(
        "Calls", await rig.calls(), {"model": runs * (TOOL_CALLS + 1), "tool": runs * TOOL_CALLS}
    )
    yield "ms per run, median", cuts[49] * 1000
    yield "ms per run, 99th percentile", cuts[98] * 1000


async def storage(rig: Rig) -> Figures:
    runs, lengths = 5, (50, 100, 200)
    await rig.deploy("http")
    for turns in lengths:
        before = rig.stored_bytes()
        await many(runs, rig.run, turns)
        yield f"KB per run of {turns} turns", (rig.stored_bytes() - before) / runs / 1000
    tool_calls = runs * sum(lengths)
    wanted = {"model": tool_calls + runs * len(lengths), "tool": tool_calls}
    expect("Calls", await rig.calls(), wanted)


async def workers(rig: Rig) -> Figures:
    runs, delivered = 1000, []

    async def work() -> None:
        while True:
            for task in await rig.call("GET", "/tasks/poll/batch/double?count=5&timeout=1000"):
                delivered.append(task["taskId"])
                result = {key: task[key] for key in ("taskId", "workflowInstanceId")}
                result |= {"status": "COMPLETED", "outputData": doubled(task["inputData"]["n"])}
                await rig.call("POST", "/tasks", result)

    await rig.deploy("worker")
    async with asyncio.TaskGroup() as group:
        pollers = [group.create_task(work()) for _ in range(10)]
        figures = [figure async for figure in _under_load(rig, runs)]
        for poller in pollers:
            poller.cancel()
    expect("Calls", await rig.calls(), {"model": runs * (TOOL_CALLS + 1)})
    expect("Deliveries", (len(delivered), len(set(delivered))), (runs * TOOL_CALLS,) * 2)
    for figure in figures:
        yield figure


async def idle(rig: Rig) -> Figures:
    await rig.deploy("worker")
    empty = rig.server.megabytes()
    await many(IDLE_RUNS, rig.call, "POST", "/workflow/bench", {"turns": "1"})
    await asyncio.sleep(IDLE_SECONDS)  # for the last tasks to fall asleep
    before = rig.server.cpu_seconds()
    await asyncio.sleep(IDLE_SECONDS)
    yield "% of a core", (rig.server.cpu_seconds() - before) / IDLE_SECONDS * 100
    yield "MB of memory, empty", empty
    yield f"MB of memory, {IDLE_RUNS} waiting", rig.server.megabytes()
    expect("Calls", await rig.calls(), {"model": IDLE_RUNS})
    waiting = await rig.call("GET", "/agent/executions?status=RUNNING&size=1")
    expect("Waiting runs", waiting["totalHits"], IDLE_RUNS)


WORKLOADS: dict[str, Callable[[Rig], Figures]] = {
    workload.__name__: workload
    for workload in (throughput, latency, storage, workers, idle, growth, sessions)
}


async def _under_load(rig: Rig, runs: int) -> Figures:
    began, client, server = time.perf_counter(), time.process_time(), rig.server.cpu_seconds()
    await many(runs, rig.run, TOOL_CALLS)
    client, server = time.process_time() - client, rig.server.cpu_seconds() - server
    yield "runs per second", runs / (time.perf_counter() - began)
    yield "CPU ms per run, server", server / runs * 1000
    yield "CPU ms per run, server and client", (server + client) / runs * 1000


async def many(
    count: int, work: Callable[..., Awaitable[object]], *arguments: object, at_once: int = AT_ONCE
) -> None:
    left = iter(range(count))

    async def lane() -> None:
        for _ in left:
            await work(*arguments)

    await asyncio.gather(*(lane() for _ in range(at_once)))

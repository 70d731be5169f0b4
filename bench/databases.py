"""Workloads on a PostgreSQL cluster of their own, with the CPU of all its processes counted."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from bench.rig import Process, Rig, expect, rig
from bench.search import search
from bench.usage import usage
from bench.workloads import AT_ONCE, TOOL_CALLS, Figures, many
from tests.support.postgres import Cluster

ROUNDS = 5
RUNS = 300
BYSTANDERS = 4
QUIET_SECONDS = 5


@dataclass(frozen=True)
class Round:
    runs_per_second: float
    server_ms: float  # of CPU per run, like those below
    database_ms: float
    bystander_ms: float  # for each one


async def postgres() -> Figures:
    """The two databases take turns, so that other work on the machine slows both alike."""
    with Cluster() as cluster, TemporaryDirectory() as folder:
        async with _node(f"{folder}/bench.db") as file, _node(cluster.fresh_database()) as node:
            pairs = [(await _round(file), await _round(node, cluster)) for _ in range(ROUNDS)]
            steps = _steps_per_run(cluster, node)
    on_sqlite, on_postgres = (_median(rounds) for rounds in zip(*pairs, strict=True))
    ratios = [100 * ours.runs_per_second / theirs.runs_per_second for theirs, ours in pairs]
    yield "runs per second, SQLite", on_sqlite.runs_per_second
    yield "runs per second, PostgreSQL", on_postgres.runs_per_second
    yield "% of SQLite's, median round", statistics.median(ratios)
    yield "% of SQLite's, worst round", min(ratios)
    yield "CPU ms per run, SQLite", on_sqlite.server_ms
    yield "CPU ms per run, node", on_postgres.server_ms
    yield "CPU ms per run, PostgreSQL", on_postgres.database_ms
    yield "steps per run", steps
    yield "database µs per step", on_postgres.database_ms / steps * 1000


async def nodes() -> Figures:
    """One node does the work, first alone and then beside others that only hear its hints."""
    with Cluster() as cluster:
        url = cluster.fresh_database()
        async with _node(url) as node, AsyncExitStack() as stack:
            rounds = {"alone, singly": await _round(node, cluster, runs=RUNS // 3, at_once=1)}
            rounds["alone, batched"] = await _round(node, cluster)
            others = [(await stack.enter_async_context(rig(url))).server for _ in range(BYSTANDERS)]
            before = _cpu_seconds(cluster)
            await asyncio.sleep(QUIET_SECONDS)
            idle = (_cpu_seconds(cluster) - before) / QUIET_SECONDS / (1 + BYSTANDERS)
            rounds["heard, singly"] = await _round(node, cluster, others, RUNS // 3, at_once=1)
            rounds["heard, batched"] = await _round(node, cluster, others)
            steps = _steps_per_run(cluster, node)
    yield "database ms a second, an idle node", idle * 1000
    for name, measured in rounds.items():
        yield f"database µs a step, {name}", measured.database_ms / steps * 1000
        if name.startswith("heard"):
            yield f"listener µs a step, {name}", measured.bystander_ms / steps * 1000


ON_POSTGRES: dict[str, Callable[[], Figures]] = {
    w.__name__: w for w in (postgres, nodes, search, usage)
}


@asynccontextmanager
async def _node(db: str) -> AsyncIterator[Rig]:
    async with rig(db) as running:
        await running.deploy("http")
        await many(AT_ONCE, running.run, TOOL_CALLS)  # opens the connections
        yield running


async def _round(
    node: Rig,
    cluster: Cluster | None = None,
    bystanders: Sequence[Process] = (),
    runs: int = RUNS,
    at_once: int = AT_ONCE,
) -> Round:
    def cpu_seconds() -> tuple[float, float, float]:
        heard = statistics.fmean([other.cpu_seconds() for other in bystanders] or [0])
        return node.server.cpu_seconds(), _cpu_seconds(cluster) if cluster else 0, heard

    calls = await node.calls()
    before, began = cpu_seconds(), time.perf_counter()
    await many(runs, node.run, TOOL_CALLS, at_once=at_once)
    seconds, after = time.perf_counter() - began, cpu_seconds()
    made = {kind: count - calls[kind] for kind, count in (await node.calls()).items()}
    expect("Calls", made, {"model": runs * (TOOL_CALLS + 1), "tool": runs * TOOL_CALLS})
    used = ((end - start) / runs * 1000 for start, end in zip(before, after, strict=True))
    return Round(runs / seconds, *used)


def _median(rounds: Sequence[Round]) -> Round:
    columns = zip(*(vars(measured).values() for measured in rounds), strict=True)
    return Round(*map(statistics.median, columns))


def _cpu_seconds(cluster: Cluster) -> float:
    return Process(cluster.url(), cluster.pid).family_cpu_seconds()


def _steps_per_run(cluster: Cluster, node: Rig) -> float:
    """A run is two executions, the workflow and its agent, and a revision counts their steps."""
    return float(cluster.sql(node.db, "SELECT 2 * avg(revision) FROM executions"))

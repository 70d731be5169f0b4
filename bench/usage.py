"""A month's usage among many runs, whose totals are written straight to the store."""

import statistics
import time
from datetime import UTC, datetime
from random import Random
from tempfile import TemporaryDirectory
from uuid import uuid4

from bench.rig import expect, rig
from bench.workloads import Figures
from tenuto.app import open_store
from tenuto.model.codec import encode
from tenuto.model.records import Execution, Kind
from tenuto.model.totals import ModelCall
from tenuto.model.usage import Tokens
from tenuto.model.workflows import WorkflowStatus
from tenuto.store import usage as stored
from tenuto.store.protocol import Change
from tests.support.postgres import Cluster

RUNS = 100_000
CUSTOMERS = 1000
BATCH = 2000
REPEATS = 7
JUNE = int(datetime(2026, 6, 1, tzinfo=UTC).timestamp() * 1000)
DAY = 86_400_000
PATH = "/usage?until=2026-06-30&groupBy="
QUERIES = ("customer", "agent", "model", "day", "day&label=customer=c-7")


async def usage() -> Figures:
    """All the runs are in one month, and each customer has one of five agents."""
    with TemporaryDirectory() as folder, Cluster() as cluster:
        file, url = f"{folder}/bench.db", cluster.fresh_database()
        for db in (file, url):
            await _fill(db)
        cluster.sql(url, "VACUUM ANALYZE")  # as autovacuum would have, while the store grew
        for name, db in (("SQLite", file), ("PostgreSQL", url)):
            async with rig(db) as running:
                for query in QUERIES:
                    times = []
                    for _ in range(REPEATS):
                        began = time.perf_counter()
                        report = await running.call("GET", PATH + query)
                        times.append((time.perf_counter() - began) * 1000)
                        runs = RUNS // CUSTOMERS if "label" in query else RUNS
                        expect(query, report["total"]["runs"], runs)
                    yield f"ms, {name}, by {query}", statistics.median(times)


async def _fill(db: str) -> None:
    store, random = await open_store(db), Random(1)
    sums = stored.Sums(1, 1, 1, prompt_tokens=900, completion_tokens=100, cost=10**6)
    try:
        for first in range(0, RUNS, BATCH):
            numbers = range(first, first + BATCH)
            noted = [_call(n % CUSTOMERS, random.randrange(30)) for n in numbers]
            await store.commit([_commit_of(noted)])
            calls = await stored.pending(store, BATCH)
            await store.add_usage([row for call in calls for row in stored.rows_of(call, sums)])
    finally:
        await store.close()


def _commit_of(calls: list[tuple[str, bytes]]) -> Change:
    """One row carries many runs' calls. A report reads no run, since totals outlast them."""
    id = str(uuid4())
    run = Execution(id, Kind.AGENT, "any", 1, "hash", id, JUNE, WorkflowStatus.COMPLETED)
    return Change(run, 0, encode(run), b"{}", model_calls=calls)


def _call(customer: int, day: int) -> tuple[str, bytes]:
    call = ModelCall(JUNE + day * DAY, f"agent{customer % 5}", "openai/gpt-4o", Tokens(900, 100))
    return stored.labels_text({"customer": f"c-{customer}"}), encode(call)

"""Searches of a large store, which is filled directly."""

import statistics
import time
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from uuid import uuid4

from bench.rig import expect, rig
from bench.workloads import Figures
from tenuto.app import open_store
from tenuto.model.codec import encode
from tenuto.model.records import Execution, Executor, Kind, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.store.protocol import Change
from tests.support.postgres import Cluster

STORED = 100_000
BATCH = 2000
REPEATS = 5
FLOW = {
    "name": "flow",
    "tasks": [{"name": name, "taskReferenceName": name} for name in ("pack", "ship")],
}

# What is searched, the parameters, and how many match.
SEARCHES = {
    "everything": ("workflow", {}, STORED),
    "name": ("workflow", {"query": "workflowType=flow3"}, STORED // 10),
    "common status": ("workflow", {"query": "status=COMPLETED"}, STORED * 49 // 50),
    "name, status": ("workflow", {"query": "workflowType=flow0 AND status=FAILED"}, STORED // 50),
    "correlation id": ("workflow", {"query": "correlationId=order-7 AND status=COMPLETED"}, 1),
    "start time": ("workflow", {"query": f"startTime>{STORED // 2}"}, STORED // 2),
    "top level, by end": ("workflow", {"topLevelOnly": "true", "sort": "endTime:DESC"}, STORED),
    "task type": ("tasks", {"query": "taskType=ship"}, STORED),
    "task status": ("tasks", {"query": "status=FAILED"}, STORED // 50),
    "update time": ("workflow", {"query": f"updateTime>{STORED // 2}"}, STORED // 2),
    "label": ("workflow", {"label": "customer=c-7"}, STORED // 100),
    "label of half": ("workflow", {"label": "team=t-1"}, STORED // 2),
    "free text": ("workflow", {"freeText": "customer-77777"}, 1),
}
PAGES = {
    "the console's runs": "/",
    "the console's failed runs": "/?status=FAILED",
    "the console's runs of a label": "/?label=customer=c-7",
    "the console's last page": f"/?page={STORED // 50}",
    "the console's text search": "/?q=customer-77777",
}


async def search() -> Figures:
    with TemporaryDirectory() as folder, Cluster() as cluster:
        file, url = f"{folder}/bench.db", cluster.fresh_database()
        for db in (file, url):
            await _fill(db)
        cluster.sql(url, "VACUUM ANALYZE")  # as autovacuum would have, while the store grew
        for name, db in (("SQLite", file), ("PostgreSQL", url)):
            async for label, milliseconds in _measure(db):
                yield f"ms, {name}, {label}", milliseconds


async def _measure(db: str) -> Figures:
    async with rig(db) as running:
        for label, (subject, parameters, matches) in SEARCHES.items():
            times = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                page = await running.call("GET", f"/{subject}/search?{urlencode(parameters)}")
                times.append((time.perf_counter() - began) * 1000)
                expect(
                    label, (page["totalHits"], len(page["results"])), (matches, min(matches, 100))
                )
            yield label, statistics.median(times)
        for label, path in PAGES.items():
            times = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                async with running.http.get(running.server.url + path) as reply:
                    expect(label, 'id="run-' in await reply.text(), True)
                times.append((time.perf_counter() - began) * 1000)
            yield label, statistics.median(times)


async def _fill(db: str) -> None:
    store = await open_store(db)
    try:
        for first in range(1, STORED + 1, BATCH):
            await store.commit([_ended_run(n) for n in range(first, first + BATCH)])
    finally:
        await store.close()


def _ended_run(n: int) -> Change:
    """Of two tasks, at the time `n`. One run in fifty has failed."""
    id, status = str(uuid4()), "COMPLETED" if n % 50 else "FAILED"
    run = Execution(
        id, Kind.WORKFLOW, f"flow{n % 10}", 1, "hash", id, n, WorkflowStatus(status), n, n
    )
    run.correlation_id, run.output = f"order-{n}", {"note": "x" * 200}
    run.labels = {"customer": f"c-{n % 100}", "team": f"t-{n % 2}"}
    tasks = [
        TaskRecord(
            seq, str(uuid4()), name, name, name, Executor.WORKER, n, TaskStatus(end), run.output
        )
        for seq, name, end in ((1, "pack", "COMPLETED"), (2, "ship", status))
    ]
    given = encode({"customer": f"customer-{n}"})
    stored = [(task, encode(task)) for task in tasks]
    return Change(run, 0, encode(run), given, definition=encode(FLOW), tasks=stored)

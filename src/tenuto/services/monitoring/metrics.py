"""Metrics in Prometheus's text format. Imported at the first scrape."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate, product

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from tenuto.engine.engine import Engine
from tenuto.model.errors import UnavailableError
from tenuto.model.records import Kind
from tenuto.services.monitoring.counters import BOUNDS_MS, Counters, Durations
from tenuto.services.monitoring.health import PATIENCE_SECONDS
from tenuto.store import counts, queues
from tenuto.store.protocol import Store

_BOUNDS = [*(str(ms / 1000) for ms in BOUNDS_MS), "+Inf"]


@dataclass(eq=False)
class _Snapshot:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def exposition(engine: Engine, counters: Counters, open_streams: int) -> bytes:
    try:
        stored = await asyncio.wait_for(_of_database(engine.store), PATIENCE_SECONDS)
    except (UnavailableError, TimeoutError):  # which is when the rest is wanted most
        stored = []
    is_up = bool(stored) and not engine.outage.is_fresh
    tokens = CounterMetricFamily("tenuto_model_tokens", "Tokens used", labels=["direction"])
    for direction, count in counters.tokens.items():
        tokens.add_metric([direction], count)
    own = [
        _histogram("tenuto_run_duration_seconds", "Runs that ended", counters.runs),
        _histogram("tenuto_task_duration_seconds", "Attempts at tasks that ended", counters.tasks),
        tokens,
        GaugeMetricFamily("tenuto_backlog", "Calls and commits under way", engine.backlog),
        GaugeMetricFamily("tenuto_open_streams", "Event streams that are open", open_streams),
        GaugeMetricFamily("tenuto_nodes", "Live nodes", len(engine.node.live_nodes)),
        GaugeMetricFamily("tenuto_database_up", "1 if the database works", is_up),
    ]
    registry = CollectorRegistry()
    registry.register(_Snapshot(own + stored))
    ProcessCollector(namespace="tenuto", registry=registry)
    return generate_latest(registry)


async def _of_database(store: Store) -> list[Metric]:
    runs = GaugeMetricFamily("tenuto_live_runs", "Runs yet to end", labels=["kind", "status"])
    live = await counts.live_runs(store)
    for labels in product(Kind, ("RUNNING", "PAUSED")):
        runs.add_metric(labels, live.get(labels, 0))
    queued = GaugeMetricFamily("tenuto_queued_tasks", "Tasks awaiting a poll", labels=["queue"])
    for queue, size in (await queues.sizes(store)).items():
        queued.add_metric([queue], size)
    due = await counts.earliest_timer(store)
    lag = max(store.now() - due, 0) / 1000 if due else 0
    pauses = await counts.open_pauses(store)
    return [
        runs,
        queued,
        GaugeMetricFamily("tenuto_open_pauses", "Waits for a person", pauses),
        GaugeMetricFamily("tenuto_timer_lag_seconds", "How overdue the earliest timer is", lag),
    ]


def _histogram(name: str, meaning: str, series: Mapping[tuple[str, str], Durations]) -> Metric:
    metric = HistogramMetricFamily(name, meaning, labels=["kind", "status"])
    for labels, durations in series.items():
        buckets = list(zip(_BOUNDS, accumulate(durations.counts), strict=True))
        metric.add_metric(labels, buckets, durations.total_ms / 1000)
    return metric

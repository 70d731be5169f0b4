"""The real Conductor server, with the settings that its guides suggest for throughput."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bench.peers.protocol import Server, Stage
from tests.support.conductor import Conductor
from tests.support.postgres import PASSWORD, USER, Cluster

_JVM_OPTIONS = ["-Xmx2g"]  # and its optimising compiler, which the tests do without
_TUNING = [
    "--logging.level.root=WARN",
    "--conductor.app.sweeperThreadCount=8",
    "--conductor.app.taskIndexingEnabled=false",
    "--conductor.app.asyncIndexingEnabled=true",
]


def _tuned(stage: Stage, *flags: str, threads: int) -> Conductor:
    return Conductor(
        *_TUNING,
        f"--conductor.app.systemTaskWorkerThreadCount={threads}",
        f"--conductor.app.systemTaskMaxPollCount={threads}",
        *flags,
        model_url=stage.model_url,
        jvm_options=_JVM_OPTIONS,
    )


@asynccontextmanager
async def on_sqlite(stage: Stage) -> AsyncIterator[Server]:
    file = f"{stage.folder}/conductor.db?busy_timeout=15000&journal_mode=WAL"  # as its default
    with _tuned(stage, f"--spring.datasource.url=jdbc:sqlite:{file}", threads=50) as conductor:
        yield Server(conductor.url, conductor.process.pid)


@asynccontextmanager
async def on_postgres(stage: Stage) -> AsyncIterator[Server]:
    with Cluster() as cluster:
        flags = [
            *(f"--conductor.{part}.type=postgres" for part in ("db", "queue", "indexing")),
            "--conductor.elasticsearch.version=0",
            "--conductor.postgres.onlyIndexOnStatusChange=true",
            "--conductor.postgres.pollDataFlushInterval=5000",
            "--conductor.postgres.pollDataCacheValidityPeriod=5000",
            f"--spring.datasource.url=jdbc:postgresql://127.0.0.1:{cluster.port}/postgres",
            f"--spring.datasource.username={USER}",
            f"--spring.datasource.password={PASSWORD}",
        ]
        # With 50 threads, it refuses some starts under load.
        with _tuned(stage, *flags, threads=20) as conductor:
            yield Server(conductor.url, conductor.process.pid, database_pid=cluster.pid)

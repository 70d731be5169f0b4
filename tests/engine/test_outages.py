"""A disk that really takes no more, and a PostgreSQL that really stops."""

import asyncio
import logging
import resource
from contextlib import asynccontextmanager

import pytest

from tenuto.engine import outage
from tests.support import agents
from tests.support.agents import Held, config
from tests.support.api import eventually, task
from tests.support.servers import Server


@asynccontextmanager
async def full_disk(db):
    """No file can be written past the end of the database's log, where each commit goes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    size = db.with_name(f"{db.name}-wal").stat().st_size
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@asynccontextmanager
async def crashed(cluster):
    await asyncio.to_thread(cluster.stop, "immediate")
    try:
        yield
    finally:
        await asyncio.to_thread(cluster.start)


@pytest.fixture
def outlasts(mock, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "tenuto")
    monkeypatch.setattr(outage, "QUIET_SECONDS", 0.2)

    async def check(db, trouble, *, reads):
        async with Server(db, mock.env) as server:
            waiting = await server.start([task("work")])
            work = await server.poll("work")
            held, ids = [Held("One"), Held("Two")], []
            for answer in held:
                mock.script(answer)
                ids.append(await agents.start(server, config()))
                await answer.reached.wait()
            caplog.clear()
            async with trouble:
                for answer in held:
                    answer.release()
                await eventually(lambda: caplog.records)
                start = {"workflowDef": {"name": "new", "tasks": [task("a")]}}
                for path, body in (("/workflow", start), ("/tasks", work | {"status": "FAILED"})):
                    reply = await server.send("POST", path, body)
                    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
                    assert "The database failed" in reply.body["message"]
                assert (await server.send("GET", f"/workflow/{waiting}")).status == reads
            await server.report(work)
            assert (await server.ended(waiting))["status"] == "COMPLETED"
            results = [(await agents.ended(server, id))["output"]["result"] for id in ids]
            assert (results, len(mock.requests)) == (["One", "Two"], 2)

            async def noticed():
                await server.start([task("a", "NOOP")])
                return "The database works again" in caplog.text

            await eventually(noticed)
            assert [record.levelname for record in caplog.records] == ["ERROR", "INFO"]
            await server.restart()
            for id in (waiting, *ids):
                assert (await server.workflow(id))["status"] == "COMPLETED"

    return check


async def test_a_full_disk_refuses_writes_and_loses_nothing(outlasts, sqlite_db):
    await outlasts(sqlite_db, full_disk(sqlite_db), reads=200)


@pytest.mark.full
async def test_a_lost_database_refuses_writes_and_loses_nothing(outlasts, postgres_db, cluster):
    await outlasts(postgres_db, crashed(cluster), reads=503)

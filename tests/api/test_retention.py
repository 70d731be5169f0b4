"""`--retain`: what goes, what stays, and that nothing is left behind."""

import asyncio

import pytest

from tenuto.model.errors import InvalidError
from tenuto.services.retention import Retention
from tenuto.store import expiry
from tests.support import agents
from tests.support.api import agent_task, eventually, task
from tests.support.media import PNG, data_uri
from tests.support.servers import Server

DAY = 86_400_000
PASS = task("pass", "NOOP")
TABLES = (
    "executions", "inputs", "tasks", "messages", "pauses", "events", "trees", "task_logs",
    "exchanges", "media", "media_uses",
)  # fmt: skip


@pytest.fixture
async def server(any_db, mock, monkeypatch):
    monkeypatch.setattr(expiry, "BATCH", 2)
    async with Server(any_db, mock.env) as server:
        yield server


def child(*tasks):
    definition = {"name": "child", "tasks": list(tasks)}
    parameters = {"name": "child", "workflowDefinition": definition}
    return task("child", "SUB_WORKFLOW", subWorkflowParam=parameters)


async def sweep(server, days, runs="1d", conversations=""):
    """As it would be that many days from now."""
    engine = server.app.engine
    await Retention(engine, runs, conversations).sweep(engine.store.now() + days * DAY)


async def count(server, table):
    return (await server.app.engine.store.select(f"SELECT count(*) FROM {table}"))[0][0]


async def filled(server):
    return {table for table in TABLES if await count(server, table)}


async def test_history_goes_while_a_waiting_run_keeps_its_child_and_resumes(server):
    finished = await asyncio.gather(*(server.start([PASS]) for _ in range(100)))
    waiting = await server.start([child(child(PASS)), task("person", "HUMAN")])
    person = await server.task(waiting, "person")
    await sweep(server, days=0)
    assert await count(server, "executions") == 103

    await sweep(server, days=2)

    assert (await count(server, "executions"), await count(server, "tasks")) == (3, 4)
    assert (await server.send("GET", f"/workflow/{finished[0]}")).status == 404
    await server.report(person)
    assert (await server.ended(waiting))["status"] == "COMPLETED"
    await sweep(server, days=2)
    assert await filled(server) == set()


async def test_an_agent_run_stays_as_long_as_its_owner(server, mock):
    mock.script("Done")
    await server.post("/agent/deploy", {"agentConfig": agents.config()})
    owner = await server.start([agent_task(name="helper", prompt="Go"), task("work")])
    work = await server.poll("work")
    await server.post(f"/tasks/{work['taskId']}/log", data="Working")
    await sweep(server, days=2)
    assert (await count(server, "executions"), await count(server, "task_logs")) == (2, 1)

    await server.report(work)
    await server.ended(owner)
    await sweep(server, days=2)

    assert await filled(server) == set()


async def test_a_conversation_keeps_its_files_and_goes_by_its_newest_exchange(server, mock):
    mock.script("A cat", "Grey")
    await agents.run(server, agents.config(), sessionId="s", media=[data_uri(PNG)])
    await agents.run(server, agents.config(), sessionId="s")
    await server.app.engine.store.modify("UPDATE exchanges SET ended = 1 WHERE number = 1")

    await sweep(server, days=2, conversations="7d")
    await expiry.delete_files(server.app.engine.store, 2**62)
    assert await filled(server) == {"exchanges", "media", "media_uses"}
    assert await count(server, "exchanges") == 2

    await sweep(server, days=8, conversations="7d")
    assert await filled(server) == set()


async def test_a_conversation_stays_while_a_run_of_it_is_live(server, mock):
    mock.script("Hello", held := agents.Held("Bye"))
    await agents.run(server, agents.config(), sessionId="s")
    await agents.start(server, agents.config(), sessionId="s")
    await held.reached.wait()

    await sweep(server, days=2)

    assert (await count(server, "executions"), await count(server, "exchanges")) == (1, 1)
    held.release()


async def test_only_definitions_with_no_name_and_no_run_go(server):
    for tasks in ([task("replaced", "NOOP")], [PASS]):
        await server.call("PUT", "/metadata/workflow", [{"name": "named", "tasks": tasks}])
    waiting = await server.start([task("work")])
    await server.start([PASS], name="once")
    await sweep(server, days=2)
    assert await count(server, "definitions") == 3  # the replaced one has only now been noticed

    await sweep(server, days=4)

    assert await count(server, "definitions") == 2
    await server.restart()
    await server.report(await server.poll("work"))
    assert (await server.ended(waiting))["status"] == "COMPLETED"


@pytest.mark.full
async def test_nodes_sweep_together_and_a_key_starts_a_new_run_afterwards(postgres_db):
    async with Server(postgres_db) as one, Server(postgres_db) as other:
        request = {"workflowDef": {"name": "w", "tasks": [child(PASS)]}, "idempotencyKey": "k"}
        id = await one.post("/workflow", request | {"input": {"try": 1}})
        await asyncio.gather(one.ended(id), other.ended(id))

        await asyncio.gather(sweep(one, days=2), sweep(other, days=2))
        await sweep(other, days=2)

        assert (await filled(one), await count(one, "removed")) == (set(), 0)
        id = await one.post("/workflow", request | {"input": {"try": 2}})
        assert (await other.ended(id))["input"] == {"try": 2}


async def test_the_setting_sweeps_by_itself(db):
    async with Server(db, retain="1s") as server:
        await server.start([PASS])

        async def is_empty():
            return not await filled(server)

        await eventually(is_empty)


@pytest.mark.parametrize("age", ["30", "0d", "soon"])
async def test_a_bad_age_is_refused_by_name(db, age):
    server = Server(db, retain=age)
    with pytest.raises(InvalidError, match="--retain"):
        await server.boot()
    await server.http.close()

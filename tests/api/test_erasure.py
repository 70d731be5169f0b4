"""Erasure: a customer's text is nowhere afterwards, and another customer's is whole."""

from pathlib import Path

import pytest

from tenuto.model.errors import UnavailableError
from tenuto.services import erasure
from tenuto.services.retention import Retention
from tenuto.store import erasures
from tests.support import agents
from tests.support.api import agent_task, eventually, task
from tests.support.commands import execute, tenuto
from tests.support.faults import Faulty, cache_of
from tests.support.media import PNG, data_uri
from tests.support.mock import calls
from tests.support.postgres import _binaries
from tests.support.servers import Server

GONE, KEPT = "quince-7731", "medlar-4402"
PLACES = ["name", "old", "prompt", "result", "answer", "file", "config", "input", "log", "cron"]


def labels(who):
    return {"customer": f"{who}-name"}


async def found(db, who):
    """The places whose marker is in the database."""
    if isinstance(db, Path):
        stored = b"".join(file.read_bytes() for file in db.parent.glob(f"{db.name}*"))
    else:
        dump = await execute(str(_binaries() / "pg_dump"), db)
        assert dump.code == 0, dump
        stored = dump.stdout.encode()
    markers = {place: f"{who}-{place}".encode() for place in PLACES}
    return {p for p, text in markers.items() if text in stored or text.hex().encode() in stored}


async def chat_that_outlasts_its_run(server, mock, who):
    mock.script("Noted")
    media = [data_uri(PNG + f"{who}-old".encode())]
    request = {"prompt": f"{who}-old " * 2000, "sessionId": f"{who}-name", "media": media}
    await agents.run(server, agents.config(), labels=labels(who), **request)
    engine = server.app.engine
    await Retention(engine, "1s", "30d").sweep(engine.store.now() + 5000)


async def work(server, mock, who):
    """An agent's run, its fork, a live workflow with an agent that waits, and a schedule."""
    mock.script(calls(("look", {})), f"{who}-answer", f"{who}-answer", calls(("ask", {})))
    config = agents.config(agents.worker("look"), instructions=f"{who}-config")
    request = {"prompt": f"{who}-prompt", "media": [data_uri(PNG + f"{who}-file".encode())]}
    run = await agents.start(server, config, labels=labels(who), sessionId=who, **request)
    call = await server.poll("look")
    await server.post(f"/tasks/{call['taskId']}/log", data=f"{who}-log")
    await server.report(call, output={"text": f"{who}-result"})
    await agents.ended(server, run)
    fork = await server.post(f"/agent/{run}/fork", {"at": call["referenceTaskName"]})
    await agents.ended(server, fork["executionId"])

    await server.post("/agent/deploy", {"agentConfig": agents.config(agents.human())})
    tasks = [agent_task(name="helper", prompt=f"{who}-input"), task("person", "HUMAN")]
    start = {"workflowDef": {"name": "live", "tasks": tasks}, "labels": labels(who)}
    live = await server.post("/workflow", start)
    await server.task(live, "person")

    timed = {"name": "timed", "tasks": [task("pass", "NOOP", {"text": f"{who}-cron"})]}
    now = server.app.engine.store.now()
    await server.post("/scheduler/schedules", {
        "name": who, "cronExpression": "* * * * * *", "scheduleEndTime": now + 1500,
        "startWorkflowRequest": {"name": "timed", "workflowDef": timed, "labels": labels(who)},
    })  # fmt: skip
    return [run, fork["executionId"], live]


@pytest.mark.full
async def test_no_marker_is_left_and_another_customer_is_whole(any_db, mock, monkeypatch):
    monkeypatch.setattr(erasures, "BATCH", 2)
    async with Server(any_db, mock.env) as server:
        store = server.app.engine.store
        if not store.peers:  # some builds have it on, and would hide a missing scrub
            store._writer.execute("PRAGMA secure_delete = OFF")
        for who in (GONE, KEPT):
            await chat_that_outlasts_its_run(server, mock, who)
        gone, kept = await work(server, mock, GONE), await work(server, mock, KEPT)
        await eventually(lambda: store.select("SELECT 1 FROM firings WHERE schedule = $1", GONE))
        paths = [f"/workflow/{id}" for id in kept] + [f"/agent/sessions/{KEPT}-name"]
        before = [await server.get(path) for path in paths]
        request = {"labels": labels(GONE), "usage": True}

        plan = await server.post("/erase", request | {"dryRun": True})
        counts = [plan[key] for key in ("conversations", "files", "schedules", "done")]
        assert counts == [2, 2, 1, False]
        assert plan["liveRuns"] >= 2
        assert await found(any_db, GONE) == set(PLACES)

        assert (await server.post("/erase", request))["done"]

        assert await found(any_db, GONE) == set()
        assert await found(any_db, KEPT) == set(PLACES)
        assert [await server.get(path) for path in paths] == before
        assert {(await server.send("GET", f"/workflow/{id}")).status for id in gone} == {404}
        await server.report(await server.task(kept[-1], "person"))
        assert (await server.ended(kept[-1]))["status"] == "COMPLETED"


@pytest.mark.parametrize("step", ["remove", "remove_turns", "scrub"])
async def test_the_next_boot_finishes_an_erasure(sqlite_db, mock, monkeypatch, step):
    monkeypatch.setattr(erasure, "REPLY_SECONDS", 0)
    faulty, reached = Faulty(), []

    async def fail(*_):
        reached.append(step)
        raise UnavailableError("The disk is away")

    setattr(faulty, step, fail)
    async with Server(sqlite_db, mock.env, wrap=faulty.wrap) as server:
        mock.script("Noted")
        request = {"prompt": f"{GONE}-prompt", "sessionId": "s", "labels": labels(GONE)}
        await agents.run(server, agents.config(), **request)
        report = await server.post("/erase", {"labels": labels(GONE)})
        await eventually(lambda: reached)
        assert (report["done"], await server.get("/erase")) == (False, {"pending": [report["id"]]})
        assert "prompt" in await found(sqlite_db, GONE)

        server.wrap = lambda store: store
        await server.restart()

        await eventually(lambda: has_finished(server))
        assert "prompt" not in await found(sqlite_db, GONE)


async def has_finished(server):
    return not (await server.get("/erase"))["pending"]


async def waiting(server, labels):
    definition = {"name": "waits", "tasks": [task("person", "HUMAN")]}
    return await server.post("/workflow", {"workflowDef": definition, "labels": labels})


async def test_only_what_has_all_the_labels_goes(server):
    both, one = await waiting(server, {"a": "1", "b": "2"}), await waiting(server, {"a": "1"})
    for bad in ({}, {"labels": {}}, {"labels": {"a": "1"}, "dryrun": True}):
        assert (await server.send("POST", "/erase", bad)).status == 400, bad

    assert (await server.post("/erase", {"labels": {"a": "1", "b": "2"}}))["runs"] == 1

    assert (await server.send("GET", f"/workflow/{both}")).status == 404
    assert (await server.workflow(one))["status"] == "RUNNING"


@pytest.mark.full
async def test_another_node_drops_its_copy(postgres_db):
    async with Server(postgres_db) as first, Server(postgres_db) as second:
        id = await waiting(second, labels(GONE))
        await eventually(lambda: cache_of(second).peek(id))
        assert (await first.post("/erase", {"labels": labels(GONE)}))["done"]
        await eventually(lambda: not cache_of(second).peek(id))


@pytest.mark.full
async def test_the_command_says_what_will_go_and_needs_a_yes(server):
    id = await waiting(server, {"customer": "c-7"})
    command = ["erase", "--label", "customer=c-7", "--server", f"{server.url}/api"]

    unconfirmed = await tenuto(*command)
    assert (unconfirmed.code, unconfirmed.stdout.splitlines()[0]) == (1, "Runs: 1 (1 live)")
    assert (await server.workflow(id))["status"] == "RUNNING"

    assert (await tenuto(*command, "--yes")).stdout.endswith("Erased\n")
    assert (await server.send("GET", f"/workflow/{id}")).status == 404

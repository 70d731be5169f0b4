"""Stored secrets: who gets them, and where they must never be found."""

import stat
from contextlib import nullcontext
from pathlib import Path

import pytest

from tenuto.app import copy_database
from tenuto.model.errors import InvalidError
from tests.support import agents
from tests.support.api import task
from tests.support.mock import calls
from tests.support.servers import Server

MARK = "s3cret-mark"
KEY = {"TENUTO_SECRET_KEY": "k" * 32}
USE = task("use", inputs={"token": "${workflow.secrets.TOKEN}"})


async def put(server, value, name="TOKEN"):
    return await server.send("PUT", f"/secrets/{name}", data=value)


async def handed_out(server):
    await server.start([USE])
    return (await server.poll("use"))["inputData"].get("token")


async def test_a_secret_outlives_a_restart_and_a_queued_task_gets_its_latest_value(any_db):
    async with Server(any_db, KEY) as server:
        await put(server, "old")
        await server.start([USE])
        await put(server, 'né "w"\n')
    async with Server(any_db, KEY) as server:
        assert (await server.poll("use"))["inputData"] == {"token": 'né "w"\n'}
        assert await server.get("/secrets") == ["TOKEN"]
        assert [(await server.send("DELETE", "/secrets/TOKEN")).status for _ in "12"] == [200, 404]
        assert await handed_out(server) is None


async def test_an_agents_tools_get_a_secret_and_nothing_else_does(sqlite_db, mock, caplog):
    mock.tools["fetch"] = lambda _: {}
    fetch = agents.http(mock, "fetch", headers={"Authorization": "Bearer ${TOKEN}"})
    agent = agents.config(fetch, agents.worker("work"), credentials=["TOKEN"])
    mock.script(calls(("fetch", {}), ("work", {})), "Done.")
    async with Server(sqlite_db, mock.env) as server:
        await put(server, MARK)
        await put(server, "unasked", name="OTHER")
        id = await agents.start(server, agent)
        polled = await server.poll("work")
        await server.report(polled, output={})
        await agents.ended(server, id)
        paths = ["/secrets/TOKEN", "/secrets/v2", "/secrets-v2", f"/tasks/{polled['taskId']}"]
        shown = [await server.send("GET", path) for path in [*paths, f"/workflow/{id}"]]
        events = await agents.all_events(server, id)
        files = [file.read_bytes() for file in sqlite_db.parent.iterdir()]
    assert polled["runtimeMetadata"] == {"TOKEN": MARK}
    assert mock.tool_calls[0]["headers"]["Authorization"] == f"Bearer {MARK}"
    assert [reply.status for reply in shown] == [403, 200, 200, 200, 200]
    assert MARK not in str([shown, events, files, mock.requests, caplog.text])


async def test_a_stored_secret_hides_a_variable_until_it_is_deleted(db):
    async with Server(db, KEY | {"CONDUCTOR_SECRET_TOKEN": "variable"}) as server:
        await put(server, "stored")
        assert (await server.get("/secrets"), await handed_out(server)) == (["TOKEN"], "stored")
        assert [(await server.send("DELETE", "/secrets/TOKEN")).status for _ in "12"] == [200, 409]
        assert await handed_out(server) == "variable"


async def test_bad_names_and_values_are_refused(server):
    bad = [("v", "a.b"), ("v", "a" * 256), ("", "A"), (b"\xff", "A"), ("v" * 65537, "A")]
    assert [(await put(server, *case)).status for case in bad] == [400] * len(bad)
    assert await server.get("/secrets") == []


async def test_a_short_key_is_refused_at_start(sqlite_db):
    with pytest.raises(InvalidError, match="TENUTO_SECRET_KEY needs at least 32"):
        await Server(sqlite_db, {"TENUTO_SECRET_KEY": "short"}).__aenter__()


async def test_the_key_file_is_private_and_its_loss_fails_tasks_by_name(sqlite_db):
    key_file = Path(f"{sqlite_db}.key")
    async with Server(sqlite_db) as server:
        assert not key_file.exists()
        await put(server, MARK)
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    async with Server(sqlite_db) as server:
        assert await handed_out(server) == MARK
    key_file.unlink()
    async with Server(sqlite_db) as server:
        id = await server.start([USE])
        assert await server.get("/tasks/poll/batch/use", timeout=0) == []
        assert "TOKEN cannot be decrypted" in (await server.ended(id))["reasonForIncompletion"]
        await put(server, "again")
        assert await handed_out(server) == "again"


@pytest.mark.full
async def test_other_nodes_see_a_change_and_one_without_the_key_stores_nothing(postgres_db):
    async with Server(postgres_db, KEY) as one, Server(postgres_db, KEY) as other:
        for value in ("first", "second"):
            await put(one, value)
            assert await handed_out(other) == value
        await one.call("DELETE", "/secrets/TOKEN")
        assert await other.get("/secrets") == []
    async with Server(postgres_db) as keyless:
        refused = await put(keyless, MARK)
        assert (refused.status, "TENUTO_SECRET_KEY" in refused.body["message"]) == (501, True)


@pytest.mark.full
async def test_a_copy_opens_with_the_key_files_text(sqlite_db, postgres_db):
    async with Server(sqlite_db) as server:
        await put(server, MARK)
    await copy_database(str(sqlite_db), postgres_db, lambda _: nullcontext(lambda _: None))
    key = Path(f"{sqlite_db}.key").read_text()
    async with Server(postgres_db, {"TENUTO_SECRET_KEY": key}) as server:
        assert await handed_out(server) == MARK

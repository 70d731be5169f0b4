"""Removing a run or a conversation removes all that only it used."""

import asyncio

import pytest

from tests.support import agents
from tests.support.api import task
from tests.support.media import PDF, PNG, data_uri
from tests.support.servers import Server

PASS = task("pass", "NOOP")


@pytest.fixture
async def server(any_db, mock):
    mock.brain = lambda request: "Done"
    async with Server(any_db, mock.env) as server:
        yield server


async def run_with(server, file, instructions="Read it", **fields):
    config = agents.config(instructions=instructions)
    id = await agents.start(server, config, media=[data_uri(file)], **fields)
    [reference] = (await server.ended(id))["input"]["media"]
    return id, reference


async def is_served(server, reference):
    async with server.http.get(f"{server.url}/api/media/{reference}") as response:
        return {200: True, 404: False}[response.status]


async def is_defined(server, text):
    rows = await server.app.engine.store.select("SELECT body FROM definitions")
    return any(text.encode() in body for (body,) in rows)


@pytest.mark.parametrize("order", [1, -1], ids=["run first", "conversation first"])
async def test_a_file_goes_with_the_last_of_its_run_and_its_conversation(server, order):
    id, file = await run_with(server, PDF, "A private brief", sessionId="s")
    first, last = [f"/agent/executions/{id}/record", "/agent/sessions/s"][::order]

    await server.call("DELETE", first)
    assert await is_served(server, file)
    await server.call("DELETE", last)

    assert not await is_served(server, file)
    assert not await is_defined(server, "A private brief")


async def test_what_another_run_or_a_name_uses_stays(server):
    await server.post("/agent/deploy", {"agentConfig": agents.config(instructions="Named")})
    named, own = await run_with(server, PDF, "Named")
    (first, shared), (second, _) = [await run_with(server, PNG, "Shared") for _ in range(2)]

    for id in (named, first):
        await server.call("DELETE", f"/workflow/{id}/remove")

    assert (await is_served(server, own), await is_served(server, shared)) == (False, True)
    assert await is_defined(server, "Named") and await is_defined(server, "Shared")
    await server.call("DELETE", f"/workflow/{second}/remove")
    assert not await is_served(server, shared) and not await is_defined(server, "Shared")


async def test_a_start_beside_the_removal_of_its_definitions_last_run_keeps_it(server):
    last = await server.start([PASS])
    for _ in range(20):
        removal = server.call("DELETE", f"/workflow/{last}/remove")
        _, last = await asyncio.gather(removal, server.start([PASS]))
        assert await is_defined(server, "NOOP")


async def test_a_deleted_conversation_leaves_the_runs_that_continued_it(server):
    first = await agents.start(server, agents.config(), prompt="My pin is 4711", sessionId="s")
    await server.ended(first)
    second = await agents.start(server, agents.config(), prompt="Thanks", sessionId="s")
    assert "My pin" in str(await server.ended(second))

    await server.call("DELETE", "/agent/sessions/s")

    assert "My pin" not in str(await server.ended(second))

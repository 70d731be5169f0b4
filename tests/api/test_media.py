"""Images and documents in `media`: read once, stored once, and shown to the model."""

from base64 import b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tenuto.model.limits import MAX_MEDIA_BYTES
from tests.support.agents import config, ended, human, run, start
from tests.support.api import agent_task, task
from tests.support.graphs import graph
from tests.support.media import PDF, PNG, data_uri, files_in
from tests.support.mock import calls, failure
from tests.support.servers import Server


@pytest.fixture
async def host():
    """Serves each of `host.files` once, like a link that expires. A number is a status."""

    async def serve(request):
        file = host.files.pop(request.match_info["name"], 404)
        return web.Response(status=file) if isinstance(file, int) else web.Response(body=file)

    app = web.Application()
    app.router.add_get("/{name}", serve)
    async with TestServer(app, host="127.0.0.1") as host:
        host.files = {"cat": PNG}
        host.link = lambda name: str(host.make_url(f"/{name}"))
        yield host


async def refusal(server, *media):
    reply = await server.send("POST", "/agent/start", {"agentConfig": config(), "media": media})
    return reply.status, reply.body["message"]


async def test_each_kind_reaches_the_model_under_its_true_type(server, mock, host):
    mock.script("Seen.")
    mislabelled = f"data:image/png;base64,{b64encode(PDF).decode()}"
    await run(server, config(), media=[host.link("cat"), mislabelled, "data:text/csv,a%2Cb", " "])

    assert mock.requests[0]["messages"][0]["content"] == [
        {"type": "image_url", "image_url": {"url": data_uri(PNG)}},
        {"type": "file", "file": {"filename": "document.pdf", "file_data": data_uri(PDF)}},
        {"type": "text", "text": "<document>\na,b\n</document>\n\nGo"},
    ]


async def test_a_file_outlasts_its_link_a_restart_and_its_run(any_db, mock, host):
    mock.script(calls(("ask", {"question": "Which?"})), "A cat.", "Still a cat.")
    request = {"prompt": "", "media": [host.link("cat")], "sessionId": "s", "idempotencyKey": "k"}
    async with Server(any_db, mock.env) as server:
        id = await start(server, config(human()), **request)
        await server.agent(id)
        await server.restart()
        assert await start(server, config(human()), **request) == id
        await server.post(f"/agent/{id}/respond", {"result": "That one"})
        await ended(server, id)
        [reference] = (await server.workflow(id))["input"]["media"]
        await server.call("DELETE", f"/workflow/{id}/remove")
        await run(server, config(), sessionId="s")

        async with server.http.get(f"{server.url}/api/media/{reference}") as response:
            assert (response.content_type, await response.read()) == ("image/png", PNG)
        assert (await server.send("GET", "/media/media:0")).status == 404
    assert [files_in(request) for request in mock.requests] == [[PNG]] * 3


async def test_a_team_behind_an_agent_task_shares_one_copy(server, mock, host):
    mock.script("One.", "Two.")
    team = config(strategy="sequential", agents=[config(name="a"), config(name="b")])
    media = [host.link("cat"), data_uri(PNG)]
    id = await server.start([agent_task(agentConfig=team, prompt="Go", media=media)])

    assert (await server.ended(id))["status"] == "COMPLETED"
    assert [files_in(request) for request in mock.requests] == [[PNG, PNG]] * 2
    counts = "SELECT (SELECT count(*) FROM media), (SELECT count(*) FROM media_uses)"
    assert await server.app.engine.store.select(counts) == [(1, 3)]


async def test_a_file_that_the_model_refused_does_not_spoil_the_session(server, mock):
    mock.script(failure(400, "Cannot read the image"), "Hello.")
    await run(server, config(), media=[data_uri(PNG)], sessionId="s")
    await run(server, config(), sessionId="s")
    assert files_in(mock.requests[1]) == []


async def test_older_files_make_room_for_newer(server, mock, monkeypatch):
    monkeypatch.setattr("tenuto.handlers.model_call.MAX_MEDIA_BYTES", len(PNG) + 1)
    mock.script("One.", "Two.")
    for file in (PDF, PNG):
        await run(server, config(), media=[data_uri(file)], sessionId="s")
    assert files_in(mock.requests[1]) == [PNG]
    assert "left out" in mock.requests[1]["messages"][0]["content"]


async def test_a_chat_task_takes_media(server, mock, host):
    mock.script("A cat.")
    messages = [{"role": "user", "media": [host.link("cat")]}]
    given = {"llmProvider": "openai", "model": "m", "messages": messages}
    await server.ended(await server.start([task("chat", "LLM_CHAT_COMPLETE", given)]))
    assert files_in(mock.requests[0]) == [PNG]


async def test_bad_media_is_refused_by_cause_and_nothing_is_stored(server, host, tmp_path):
    (path := tmp_path / "cat.png").write_bytes(PNG)
    host.files |= {"big": PNG + bytes(MAX_MEDIA_BYTES), "busy": 503}
    for source, status, cause in (
        (str(path), 400, "media[1]: give an http"),
        (path.as_uri(), 400, "Paths are never read"),
        ("data:image/png;base64,*", 400, "base64"),
        ("data:audio/wav;base64,AAAA", 400, "audio/wav"),
        ("data:,", 400, "empty"),
        ("media:0", 400, "No file is stored"),
        (host.link("gone?signature=hush"), 400, "404"),
        (host.link("big"), 400, "20 MB"),
        (host.link("busy"), 502, "503"),
    ):
        found, message = await refusal(server, data_uri(PNG), source)
        assert (found, cause in message, "hush" in message) == (status, True, False), message
    assert "20 files" in (await refusal(server, *[data_uri(PNG)] * 21))[1]
    assert await server.app.engine.store.select("SELECT hash FROM media") == []


async def test_downloads_go_through_the_guard(db, host):
    async with Server(db, public_egress_only=True) as server:
        status, message = await refusal(server, host.link("cat"))
    assert (status, "Refused to call" in message, host.files) == (400, True, {"cat": PNG})


async def test_a_graph_says_that_it_takes_none(server):
    request = {"agentConfig": graph("a", "__start__ a __end__"), "media": [data_uri(PNG)]}
    reply = await server.send("POST", "/agent/start", request)
    assert (reply.status, "`media`" in reply.body["message"]) == (400, True)

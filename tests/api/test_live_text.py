"""A stream that asks for deltas."""

import pytest

from tests.support.agents import all_events, config, ended, start
from tests.support.live_text import Dictation, Screen
from tests.support.mock import calls, failure, reply
from tests.support.teams import as_tool, child

NO_SECRETS = {"name": "tact", "guardrailType": "regex", "patterns": ["secret"], "onFail": "retry"}
NO_SECRETS |= {"position": "output", "maxRetries": 2}


async def watch(server, agent):
    return await Screen(await start(server, agent)).connect(server)


async def test_text_comes_while_the_model_writes_and_costs_no_commit(server, mock):
    mock.script(model := Dictation("Tea ", "\ud83c"))
    screen = await watch(server, config())
    await screen.shows("Tea ")
    before = (await server.app.engine.store.load(screen.id)).revision
    model.say("\udf75", *"x" * 2500)
    await screen.shows(text := "Tea 🍵" + "x" * 2500)
    assert (await server.app.engine.store.load(screen.id)).revision == before
    model.say(".")
    model.end()
    assert await screen.answer() == f"{text}."
    assert not screen.of_type("text_withdrawn")
    stored = [event for event in screen.events if "id" in event]
    assert [event["type"] for event in stored] == ["thinking", "done"]
    assert await all_events(server, screen.id) == stored


async def test_no_text_is_fetched_until_a_stream_asks(server, mock, monkeypatch):
    fetched = []
    monkeypatch.setattr("tenuto.clients.models.openai.Stream.text", fetched.append)
    mock.script("Hello")
    events = await all_events(server, await start(server, config()))
    assert (events[-1]["output"]["result"], fetched) == ("Hello", [])


async def test_an_abandoned_attempt_is_withdrawn(server, mock):
    mock.script(model := Dictation("Coffee"), failure(401))
    screen = await watch(server, config())
    await screen.shows("Coffee")
    model.end(None)
    assert await screen.answer() == ""
    types = [event["type"] for event in screen.events]
    assert types[-2:] == ["text_withdrawn", "error"]


async def test_a_reader_that_reconnects_catches_up(server, mock):
    mock.script(model := Dictation("One"))
    screen = await watch(server, config())
    await screen.shows("One")
    screen.response.close()
    model.say(" two")
    await (await screen.connect(server)).shows("One two")
    screen.response.close()
    model.say(" three")
    model.end()
    await ended(server, screen.id)
    assert await (await screen.connect(server)).answer() == "One two three"


async def test_an_answer_that_was_cut_off_goes_on(server, mock):
    mock.script(reply({"content": "One"}, "length"), model := Dictation(" two"))
    screen = await watch(server, config())
    await screen.shows("One two")
    model.end()
    assert await screen.answer() == "One two"
    assert not screen.of_type("text_withdrawn")


async def test_a_childs_text_is_on_the_roots_stream(server, mock):
    mock.script(calls(("poet", {"request": "Go"})), model := Dictation("Roses"), "A poem")
    screen = await watch(server, config(as_tool(child("poet"))))
    await screen.shows("Roses")
    assert screen.of_type("text_delta")[0]["executionId"] != screen.id
    model.end()
    assert await screen.answer() == "A poem"


@pytest.mark.parametrize("speaker", ["agent", "child", "guarded tool"])
async def test_text_that_a_guardrail_has_yet_to_pass_is_held_back(server, mock, speaker):
    poet, guarded = as_tool(child("poet")), {"guardrails": [NO_SECRETS]}
    if speaker != "agent":
        mock.script(calls(("poet", {"request": "Go"})))
    mock.script(model := Dictation("A secret"), witness := Dictation("Seen"), "Nothing to tell")
    agent = config(poet | guarded) if speaker == "guarded tool" else config(poet, **guarded)
    screen = await watch(server, agent)
    await model.reached.wait()
    await (await watch(server, config())).shows("Seen")  # so the secret has had its tick too
    witness.end()
    model.end()
    assert await screen.answer() == "Nothing to tell"
    assert "secret" not in "".join(event["content"] for event in screen.of_type("text_delta"))

"""An agent's stream of events."""

import aiohttp
import pytest

from tests.support.agents import all_events, config, ended, http, human, run, start
from tests.support.mock import calls, cut_short, failure


def types(events):
    return [event["type"] for event in events]


async def test_a_reader_follows_a_run_to_its_one_final_event(server, mock):
    mock.script(calls(("ask", {"question": "Who?"})), "Hello Ada")
    id = await start(server, config(human()))
    events = []
    async for event in server.events(id):
        events.append(event)
        if event["type"] == "waiting":
            await server.post(f"/agent/{id}/respond", {"result": "Ada"})
    assert types(events) == ["thinking", "waiting", "tool_call", "tool_result", "thinking", "done"]
    assert events[1]["content"] == "Who?"
    assert (events[2]["args"], events[3]["result"]) == ({"question": "Who?"}, "Ada")
    assert events[-1]["output"]["result"] == "Hello Ada"
    assert {event["executionId"] for event in events} == {id}
    assert await all_events(server, id) == events
    for past_the_end in (6, 99):
        assert await all_events(server, id, past_the_end) == events[-1:]


async def test_no_event_is_lost_or_repeated_across_a_restart(server, mock):
    mock.script(calls(*[("echo", {"n": n}) for n in range(250)]), calls(("ask", {})), "Done")
    mock.tools["echo"] = lambda _: {}
    id = await start(server, config(http(mock, "echo"), human()))
    stream = server.events(id)
    events = [await anext(stream) for _ in range(10)]
    await stream.aclose()
    await server.agent(id)
    await server.restart()
    await server.post(f"/agent/{id}/respond", {"response": "Go on"})
    events += await all_events(server, id, events[-1]["id"])
    assert [event["id"] for event in events] == list(range(1, 508))
    assert types(events[1:501]) == ["tool_call", "tool_result"] * 250
    assert types(events).index("done") == 506
    assert await all_events(server, id) == events


async def test_a_stopping_server_breaks_the_stream_so_that_clients_reconnect(server, mock):
    mock.script(calls(("ask", {"question": "Who?"})))
    stream = server.events(await start(server, config(human())))
    assert types([await anext(stream), await anext(stream)]) == ["thinking", "waiting"]
    await server.restart()
    with pytest.raises(aiohttp.ClientPayloadError):
        await anext(stream)


async def test_a_failed_run_ends_with_an_error(server, mock):
    mock.script(failure(401, "Wrong key"))
    events = await all_events(server, (await run(server, config()))["executionId"])
    assert types(events) == ["thinking", "error"]
    assert "Wrong key" in events[-1]["content"]


async def test_a_reply_cut_short_is_neither_an_answer_nor_an_event(server, mock):
    mock.script(cut_short("The answer is 4"), "The answer is 42")
    id = await start(server, config())
    assert types(await all_events(server, id)) == ["thinking", "done"]
    assert (await ended(server, id))["output"]["result"] == "The answer is 42"
    assert mock.requests[0] == mock.requests[1]


async def test_a_bad_last_event_id_is_refused(server):
    reply = await server.send("GET", "/agent/stream/any", headers={"Last-Event-ID": "soon"})
    assert reply.status == 400
    assert "Last-Event-ID" in reply.body["message"]

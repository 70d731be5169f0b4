"""The official SDK's client calls the agents and workflows that we serve."""

import pytest

from tests.support.agents import Held, config, human, last_said
from tests.support.api import eventually, task
from tests.support.mock import calls
from tests.support.servers import ServerProcess

pytestmark = pytest.mark.full

each_way = pytest.mark.parametrize("way", ["send", "stream"])


@pytest.fixture
async def server(db, mock):
    async with ServerProcess(db, mock.env, ["--a2a"]) as server:
        await server.post("/agent/deploy", {"agentConfig": config(human())})
        yield server


@pytest.fixture
def url(server):
    return f"{server.url}/api/a2a/agent/helper"


def results(events):
    return [part for event in events for part in event["results"]]


@each_way
async def test_a_question_and_its_answer(peer, url, mock, way):
    mock.script(calls(("ask", {"question": "Which city?"})), "Rain")

    asked = await peer.last(way, url, text="Weather?", context="trip")
    events = await peer.all(way, url, text="Oslo", task=asked["task"], context="trip")

    assert (asked["state"], asked["says"][0]) == ("input-required", "Which city?")
    assert {(event["task"], event["context"]) for event in events} == {(asked["task"], "trip")}
    assert events[-1]["state"] == "completed"
    text, data = results(events)
    assert (text, data["result"]) == ("Rain", "Rain")
    assert "Oslo" in last_said(mock.requests[-1])


async def test_polling_outlives_a_kill(server, peer, url, mock):
    mock.brain = held = Held("Rain")
    sent = await peer.last("send", url, text="Weather?", wait=False)
    await held.reached.wait()

    await server.restart()
    held.release()

    async def completed():
        found = await peer.last("get", url, task=sent["task"])
        return found["state"] == "completed" and found

    assert sent["state"] in ("submitted", "working")
    assert (await eventually(completed))["results"][0] == "Rain"


async def test_a_stream_is_taken_up_again_after_a_kill(server, peer, url, mock):
    mock.brain = held = Held("Rain")
    broken = peer.events("stream", url, text="Weather?")
    id = (await anext(broken))["task"]

    await server.restart()
    assert "error" in [event async for event in broken][-1]
    resumed = peer.events("resubscribe", url, task=id)
    first = await anext(resumed)
    held.release()
    rest = [event async for event in resumed]

    assert (first["state"], rest[-1]["state"]) == ("working", "completed")
    assert results(rest)[0] == "Rain"
    assert (await server.get("/agent/executions"))["totalHits"] == 1


async def test_cancelling_and_the_errors(peer, url, mock):
    mock.script("Rain", calls(("ask", {"question": "Which city?"})))
    mock.brain = Held("Never")
    ended = (await peer.last("send", url, text="One"))["task"]
    waiting = (await peer.last("send", url, text="Two"))["task"]
    working = (await peer.last("send", url, text="Three", wait=False))["task"]

    for id in (waiting, working):
        assert (await peer.last("cancel", url, task=id))["state"] == "canceled"

    async def refuses(action, id, name, code):
        error = await peer.error(action, url, task=id)
        assert (name if peer.version == "1" else code) in error

    await refuses("cancel", ended, "TaskNotCancelableError", "-32002")
    await refuses("get", "unknown", "TaskNotFoundError", "-32001")
    await refuses("push", ended, "PushNotificationNotSupportedError", "-32003")


@pytest.mark.parametrize("sdk", ["1"], indirect=True)  # 0.3 has no list over JSON-RPC
async def test_listing_a_context_page_by_page(peer, url, mock):
    mock.brain = "Rain"
    await peer.last("send", url, text="Weather?", context="other")
    sent = [await peer.last("send", url, text="Weather?", context="trip") for _ in range(3)]

    listed = await peer.all("list", url, context="trip")

    assert [found["task"] for found in listed] == [made["task"] for made in reversed(sent)]


async def test_integers_come_through_a_workflow(server, peer):
    workflow = {
        "name": "count",
        "metadata": {"a2a.enabled": True},
        "tasks": [task("count", inputs={"teapots": "${workflow.input.teapots}"})],
    }
    await server.post("/metadata/workflow", workflow)
    url = f"{server.url}/api/a2a/workflow/count"

    id = (await peer.last("send", url, text="Count", data={"teapots": 3}, wait=False))["task"]
    given = await server.poll("count")
    await server.report(given, output={"cups": 12})
    await server.ended(id)
    data = (await peer.last("get", url, task=id))["results"][-1]

    # The 1.x SDK keeps data in protobuf, where every number is a float.
    number = float if peer.version == "1" else int
    assert repr(given["inputData"]["teapots"]) == repr(number(3))
    assert repr(data["cups"]) == repr(number(12))

"""The real Conductor server calls an agent of ours, and we call one of its workflows."""

import pytest

from tests.support.agents import config, human
from tests.support.api import by_ref, eventually, task
from tests.support.conductor import Conductor
from tests.support.mock import calls
from tests.support.servers import ServerProcess

pytestmark = [pytest.mark.conductor, pytest.mark.timeout(600)]

each_mode = pytest.mark.parametrize("streaming", [False, True], ids=["poll", "streaming"])
SAME_TASK = {key: f"${{first.output.{key}}}" for key in ("taskId", "contextId")}


@pytest.fixture(scope="module")
def java_server():
    with Conductor("--conductor.a2a.server.enabled=true") as conductor:
        yield conductor


@pytest.fixture
async def conductor(java_server):
    async with java_server.client() as api:
        yield api


@pytest.fixture
async def server(db, mock):
    async with ServerProcess(db, mock.env, ["--a2a"]) as server:
        yield server


async def converse(caller, url, streaming, opening, answer):
    """The outputs of a card lookup, a call that is met with a question, and the answer to it."""
    shared = {"agentUrl": url, "streaming": streaming, "pollIntervalSeconds": 1}
    id = await caller.start(
        [
            task("card", "GET_AGENT_CARD", {"agentUrl": url}),
            task("first", "AGENT", shared | opening),
            task("second", "AGENT", shared | SAME_TASK | answer),
        ]
    )

    async def ended():
        workflow = await caller.workflow(id)
        return workflow["status"] != "RUNNING" and workflow

    workflow = await eventually(ended, 90)
    assert workflow["status"] == "COMPLETED", workflow["reasonForIncompletion"]
    return [by_ref(workflow)[ref]["outputData"] for ref in ("card", "first", "second")]


@each_mode
async def test_conductor_calls_our_agent(conductor, server, mock, streaming):
    await server.post("/agent/deploy", {"agentConfig": config(human())})
    mock.script(calls(("ask", {"question": "Which city?"})), "Rain")
    url = f"{server.url}/api/a2a/agent/helper"

    card, asked, answered = await converse(
        conductor, url, streaming, {"text": "Weather?"}, {"text": "Oslo"}
    )

    assert card["agentCard"]["name"] == "helper"
    assert (asked["state"], asked["text"]) == ("input-required", "Which city?")
    assert (answered["state"], answered["text"]) == ("completed", "Rain")


@each_mode
async def test_we_call_its_workflow(conductor, server, streaming):
    workflow = {
        "name": "order",
        "ownerEmail": "shop@example.com",
        "metadata": {"a2a.enabled": True},
        "tasks": [task("review", "HUMAN")],
        "outputParameters": {"teapots": "${workflow.input.teapots}", "by": "${review.output.by}"},
    }
    await conductor.call("PUT", "/metadata/workflow", [workflow])
    url = f"{conductor.url}/api/a2a/workflow/order"
    order, approval = (
        {"parts": [{"kind": "data", "data": d}]} for d in ({"teapots": 3}, {"by": 7})
    )

    card, asked, answered = await converse(server, url, streaming, order, approval)

    assert card["agentCard"]["name"] == "order"
    assert (asked["state"], asked["waiting"]) == ("input-required", True)
    assert (answered["state"], answered["taskId"]) == ("completed", asked["taskId"])
    data = answered["artifacts"][0]["parts"][0]["data"]
    assert (repr(data["teapots"]), repr(data["by"])) == ("3", "7")

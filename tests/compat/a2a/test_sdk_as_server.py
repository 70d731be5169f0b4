"""Our AGENT task calls an agent that the official SDK serves."""

import pytest

from tests.handlers.agent.workers import worker
from tests.support.api import by_ref, eventually, task
from tests.support.servers import Server, ServerProcess

pytestmark = pytest.mark.full

SEND = ("message/send", "SendMessage")
STREAM = ("message/stream", "SendStreamingMessage")

# A push that did not arrive would leave the task to a poll that comes after the test has failed.
MODES = {
    "poll": {"pollIntervalSeconds": 1},
    "streaming": {"streaming": True, "pollIntervalSeconds": 1},
    "push": {"pushNotification": True, "pushBackstopPollSeconds": 300},
}
each_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture
async def server(db):
    server = ServerProcess(db)
    server.env["TENUTO_A2A_CALLBACK_URL"] = server.url
    async with server:
        yield server


def call(peer, mode, ref="agent", **inputs):
    return task(ref, "AGENT", {"agentUrl": peer.url, **MODES[mode], **inputs}, retryCount=0)


async def remote_id(server, id):
    saved = await server.task(id, "agent", lambda task: task["outputData"].get("taskId"))
    return saved["outputData"]["taskId"]


async def outputs(server, id):
    workflow = await server.ended(id)
    assert workflow["status"] == "COMPLETED", workflow["reasonForIncompletion"]
    return {ref: task["outputData"] for ref, task in by_ref(workflow).items()}


def text_of(output):
    """Read from the parts, which have the 0.3 shape whatever the peer speaks."""
    [artifact] = output["artifacts"]
    assert {part["kind"] for part in artifact["parts"]} == {"text"}
    return "".join(part["text"] for part in artifact["parts"])


@each_mode
async def test_a_question_and_its_answer(server, peer, mode):
    ids = {key: f"${{agent.output.{key}}}" for key in ("taskId", "contextId")}
    await peer.release()

    id = await server.start(
        [call(peer, mode, text="ask"), call(peer, mode, "reply", text="Oslo", **ids)]
    )

    asked, answered = (await outputs(server, id)).values()
    assert (asked["state"], asked["executionState"]) == ("input-required", "WAITING")
    assert (asked["waiting"], asked["text"]) == (True, "Which city?")
    assert (answered["state"], answered["executionState"]) == ("completed", "COMPLETED")
    assert answered["text"] == text_of(answered) == "Rain in Oslo"
    assert (answered["task"]["kind"], answered["task"]["id"]) == ("task", asked["taskId"])
    assert await peer.calls(*(STREAM if mode == "streaming" else SEND))


@each_mode
async def test_killed_mid_task_it_never_sends_again(server, peer, mode):
    id = await server.start([call(peer, mode, text="Oslo")])
    remote = await remote_id(server, id)
    sent = await peer.calls(*SEND, *STREAM)

    await server.restart()
    await peer.release()

    output = (await outputs(server, id))["agent"]
    assert (output["taskId"], output["text"]) == (remote, "Rain in Oslo")
    assert await peer.calls(*SEND, *STREAM) == sent


@each_mode
async def test_the_remote_task_is_cancelled_with_its_workflow(server, peer, mode):
    id = await server.start([call(peer, mode, text="Oslo")])
    remote = await remote_id(server, id)

    await server.call("DELETE", f"/workflow/{id}")

    async def cancelled():
        return (await peer.last("get", peer.url, task=remote))["state"] == "canceled"

    await eventually(cancelled)


@each_mode
async def test_under_a_worker(db, peer, mode):
    async with Server(db, remote_tasks=["AGENT"]) as server, worker(server.url, server.url):
        id = await server.start([call(peer, mode, text="Oslo", pollIntervalSeconds=1)])
        await remote_id(server, id)
        await peer.release()

        assert (await outputs(server, id))["agent"]["text"] == "Rain in Oslo"


async def test_a_remote_failure_gives_its_reason(server, peer):
    workflow = await server.ended(await server.start([call(peer, "poll", text="fail")]))

    assert workflow["status"] == "FAILED"
    assert "ended in state 'failed': No satellite" in workflow["reasonForIncompletion"]


async def test_a_card_as_the_address_and_the_two_small_tasks(server, peer):
    card = f"{peer.url}/.well-known/agent-card.json"
    remote = (await peer.last("send", peer.url, text="Oslo", wait=False))["task"]
    tasks = [
        task("card", "GET_AGENT_CARD", {"agentUrl": peer.url}),
        call(peer, "poll", text="ask", agentUrl=card),
        task("cancel", "CANCEL_AGENT", {"agentUrl": peer.url, "taskId": remote}),
    ]

    found = await outputs(server, await server.start(tasks))

    assert found["card"]["agentCard"]["name"] == "forecaster"
    assert found["agent"]["text"] == "Which city?"
    assert found["cancel"]["task"]["status"]["state"] == "canceled"


async def test_integers_reach_the_peer_unchanged(server, peer):
    data = {"count": 3, "serial": 2**53 + 1, "weight": 2.0}
    parts = [{"kind": "text", "text": "ask"}, {"kind": "data", "data": data}]

    await outputs(server, await server.start([call(peer, "poll", parts=parts)]))

    sent = (await peer.calls(*SEND))[-1]["params"]["message"]["parts"][1]["data"]
    assert repr(sent) == repr(data)

"""Peers that hang, babble, flood, ignore a cancel or mislabel their version."""

import asyncio

import pytest

from tests.handlers.a2a.peers import MockPeer, answering, hang, refusing
from tests.handlers.agent.scenes import TERMINAL, outcome
from tests.support.api import eventually

HUGE = b"data:" + b"x" * 9_000_000


async def test_a_bad_reply_to_a_send_fails_the_task_and_names_the_cause(server, peer):
    for fault, status, words in [
        (answering(text="<html>Log in</html>"), "FAILED", "not a JSON object: <html>Log in"),
        (answering(text='{"result": {}}'), "FAILED", "neither an A2A task nor a message"),
        (answering(body=b"", content_type="text/event-stream"), "FAILED", "before its first event"),
        (answering(status=503), "FAILED", "HTTP 503"),
        (refusing(-32603), "FAILED", "-32603"),
        (answering(status=401, text="Bad key s3cret"), TERMINAL, "HTTP 401: Bad key ***"),
        (answering(status=307, headers={"Location": peer.url}), TERMINAL, "HTTP 307"),
        (answering(body=HUGE), TERMINAL, "over the limit"),
        (answering(body=HUGE, content_type="text/event-stream"), TERMINAL, "over the limit"),
        (
            refusing(-32009),
            TERMINAL,
            "refused A2A version 0.3 (A2A error -32009: No) and version 1",
        ),
    ]:
        peer.faults["send"] = fault
        ended = await outcome(server, peer.called(headers={"Authorization": "Bearer s3cret"}))
        assert (ended["status"], words in ended["reasonForIncompletion"]) == (status, True), ended


async def test_bad_input_is_terminal_and_sends_nothing(server, peer):
    for inputs, words in [
        ({"text": " "}, "requires one of: message, parts, text, or prompt"),
        ({"parts": [{"kind": "text"}]}, "needs 'text', 'data' or 'file'"),
        ({"agentUrl": "peer"}, "http or https URL"),
        ({"headers": {"A": "b\r\nC: d"}}, "'headers'"),
    ]:
        ended = await outcome(server, peer.called(**inputs))
        assert (ended["status"], words in ended["reasonForIncompletion"]) == (TERMINAL, True), ended
    assert peer.calls == []


@pytest.mark.parametrize(("version", "label"), [("0.3", "1.0"), ("1.0", "0.3")])
async def test_a_mislabelled_peer_is_called_in_its_real_version(server, peer, version, label):
    peer.label, peer.state = label, "completed"
    output = (await outcome(server, peer.called(agentUrl=peer.card_url)))["outputData"]
    assert (output["text"], output["a2aVersion"]) == ("Hello", version)


async def test_a_card_of_an_unknown_version_is_refused_by_name(server, peer):
    peer.label = "2.0"
    ended = await outcome(server, peer.called(agentUrl=peer.card_url))
    assert "JSONRPC in version 2.0" in ended["reasonForIncompletion"]


async def test_troubled_peers_are_given_up_on_side_by_side(server):
    async def given_up(faults, **inputs):
        async with MockPeer("1.0") as peer:
            peer.faults = faults
            ended = await outcome(server, peer.called(**inputs))
            assert ended["status"] == TERMINAL
            assert len(peer.got("send") + peer.got("stream")) == 1
            return ended["reasonForIncompletion"], bool(peer.got("cancel"))

    late = "AGENT exceeded max duration of 1s without the remote agent reaching a terminal state"
    assert await asyncio.gather(
        given_up({"send": hang}, maxDurationSeconds=1),
        given_up({}, maxDurationSeconds=1),
        given_up({}, maxDurationSeconds=1, streaming=True),
        given_up({"get": answering(status=500, text="Down")}, maxPollFailures=1),
    ) == [
        (late, False),
        (late, True),
        (late, True),
        ("A2A agent unreachable after 1 consecutive poll failures: HTTP 500: Down", True),
    ]


@pytest.mark.full
async def test_a_peer_that_hangs_on_every_poll_and_cancel_is_outlived(server, peer):
    peer.faults = {"get": hang, "cancel": hang}
    ended = await outcome(server, peer.called(maxDurationSeconds=1))
    assert "exceeded max duration" in ended["reasonForIncompletion"]


async def test_a_broken_stream_is_followed_by_polls(server, peer):
    async def finish():
        peer.state = "completed"

    peer.faults["get"] = finish
    workflow_id = await server.start([peer.called(streaming=True)])
    await server.task(workflow_id, "agent", lambda task: task["outputData"])
    peer.stream_ends.set()

    assert (await server.ended(workflow_id))["output"]["text"] == "Hello"
    assert [name for name, _ in peer.calls] == ["stream", "get"]


async def test_a_workflow_ends_though_its_peer_ignores_the_cancel(server, peer):
    peer.faults["cancel"] = hang
    workflow_id = await server.start([peer.called()])
    await server.task(workflow_id, "agent", lambda task: task["outputData"])

    await server.call("DELETE", f"/workflow/{workflow_id}")

    assert (await server.ended(workflow_id))["status"] == "TERMINATED"
    assert await eventually(lambda: peer.got("cancel")) == [{"id": "t1"}]

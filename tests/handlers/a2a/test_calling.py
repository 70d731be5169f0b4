"""Peers that behave, in each version and mode."""

import asyncio

import pytest

from tests.handlers.a2a.peers import hang, refusing
from tests.handlers.agent.scenes import HELPER, never, outcome
from tests.support.api import eventually, task
from tests.support.servers import Server

both_versions = pytest.mark.parametrize("version", ["0.3", "1.0"])
PARTS = [{"kind": "text", "text": "Hel"}, {"kind": "text", "text": "lo"}]
DONE = {
    "kind": "task",
    "id": "t1",
    "contextId": "c1",
    "status": {"state": "completed"},
    "artifacts": [{"artifactId": "a", "parts": PARTS}],
}


async def saved(server, workflow_id):
    return await server.task(workflow_id, "agent", lambda task: "taskId" in task["outputData"])


@both_versions
async def test_every_input_is_sent_and_the_output_has_the_old_shape(server, peer, version):
    peer.state = "completed"
    parts = [{"data": {"n": 2**60}}, {"kind": "file", "file": {"uri": "urn:x", "name": "x"}}]
    ids = {"contextId": "c1", "metadata": {"a": 1}}

    done = await outcome(
        server, peer.called(parts=parts, headers={"X-A": 1}, historyLength=0, **ids)
    )

    ids["messageId"] = f"a2a-{done['workflowInstanceId']}:agent:0"
    old = {"kind": "message", "role": "user", "parts": [{"kind": "data"} | parts[0], parts[1]]}
    new = {"role": "ROLE_USER", "parts": [parts[0], {"url": "urn:x", "filename": "x"}]}
    message, flag = (old, {"blocking": False})
    if version == "1.0":
        message, flag = new, {"returnImmediately": True}
    assert peer.got("send") == [
        {"message": message | ids, "configuration": flag | {"historyLength": 0}}
    ]
    assert peer.headers["X-A"] == "1"
    output = done["outputData"]
    assert (output["task"], output["text"], output["executionState"]) == (
        DONE,
        "Hello",
        "COMPLETED",
    )


@both_versions
async def test_a_stream_saves_the_id_at_once_and_joins_its_chunks(server, peer):
    workflow_id = await server.start([peer.called(streaming=True)])
    await saved(server, workflow_id)
    peer.state = "completed"
    peer.stream_ends.set()

    output = (await server.ended(workflow_id))["output"]

    assert (output["task"], output["text"]) == (DONE, "Hello")
    assert [name for name, _ in peer.calls] == ["stream"]


@both_versions
async def test_a_restart_in_mid_stream_polls_and_never_sends_again(server, peer):
    workflow_id = await server.start([peer.called(streaming=True)])
    await saved(server, workflow_id)
    await server.halt()
    peer.state = "completed"
    await server.boot()

    assert (await server.ended(workflow_id))["output"]["task"] == DONE
    assert [name for name, _ in peer.calls] == ["stream", "get"]


async def test_a_drain_leaves_a_stream_and_polling_takes_over(server, peer):
    workflow_id = await server.start([peer.called(streaming=True)])
    await saved(server, workflow_id)
    await asyncio.wait_for(server.app.engine.drain(), 15)
    peer.state = "completed"
    await server.restart()

    assert (await server.ended(workflow_id))["output"]["task"] == DONE
    assert [name for name, _ in peer.calls] == ["stream", "get"]


async def test_a_send_cut_off_by_a_restart_is_repeated_with_the_same_message_id(server, peer):
    peer.faults["send"] = hang
    workflow_id = await server.start([peer.called()])
    await eventually(lambda: peer.calls)
    peer.faults, peer.state = {}, "completed"
    await server.restart()

    assert (await server.ended(workflow_id))["status"] == "COMPLETED"
    first, second = peer.got("send")
    assert first == second


async def test_a_question_is_answered_in_a_second_turn(server, peer):
    peer.state, peer.said = "input-required", "Which size?"
    asked = (await outcome(server, peer.called()))["outputData"]
    assert (asked["waiting"], asked["executionState"], asked["text"]) == (
        True,
        "WAITING",
        "Which size?",
    )

    workflow_id = await server.start([peer.called(taskId="t1", contextId="c1", text="Large")])
    await saved(server, workflow_id)  # the reply still showed the old question
    peer.state = "completed"

    assert (await server.ended(workflow_id))["output"]["text"] == "Hello"
    assert peer.got("send")[1]["message"]["taskId"] == "t1"


@pytest.mark.parametrize(
    ("state", "status", "reason"),
    [
        ("rejected", "FAILED", "Remote agent task ended in state 'rejected': Why"),
        ("canceled", "CANCELED", "Remote agent task was canceled: Why"),
    ],
)
async def test_a_bad_end_gives_the_agents_words(server, peer, state, status, reason):
    peer.state, peer.said = state, "Why"
    ended = await outcome(server, peer.called())
    assert (ended["status"], ended["reasonForIncompletion"]) == (status, reason)


@both_versions
async def test_a_push_with_the_right_token_wakes_the_task(db, peer, version):
    async with Server(db, {"TENUTO_A2A_CALLBACK_URL": peer.url}) as server:
        workflow_id = await server.start([peer.called(pushNotification=True)])
        path = f"/a2a/callback/{(await saved(server, workflow_id))['taskId']}"
        key = "pushNotificationConfig" if version == "0.3" else "taskPushNotificationConfig"
        push = peer.got("send")[0]["configuration"][key]
        assert push["url"] == f"{peer.url}/api{path}"
        peer.state = "completed"

        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert (await server.send("POST", path, headers=headers)).status == 403
        await server.post(path, headers={"X-A2A-Notification-Token": push["token"]})

        assert (await server.ended(workflow_id))["output"]["task"] == DONE


async def test_a_task_ends_with_every_push_lost(db, peer):
    async with Server(db, {"TENUTO_A2A_CALLBACK_URL": peer.url}) as server:
        called = peer.called(
            pushNotification=True, pushBackstopPollSeconds=1, pollIntervalSeconds=99
        )
        workflow_id = await server.start([called])
        await saved(server, workflow_id)
        peer.state = "completed"

        assert (await server.ended(workflow_id))["output"]["task"] == DONE


async def test_a_peer_that_cannot_stream_is_sent_to(server, peer):
    peer.state, peer.faults["stream"] = "completed", refusing(-32004)
    assert (await outcome(server, peer.called(streaming=True)))["outputData"]["task"] == DONE


async def test_a_saved_card_takes_the_place_of_the_url(server, peer):
    peer.state = "completed"
    metadata = {"agent": {"a2a": {"agentCard": {"url": peer.url}}}}
    done = await outcome(server, peer.called(agentUrl=None) | {"metadata": metadata})
    assert done["outputData"]["task"] == DONE


async def test_a_reply_that_comes_after_the_workflow_ended_is_cancelled(server, peer):
    released = asyncio.Event()

    async def held():
        await released.wait()

    peer.faults["send"] = held
    workflow_id = await server.start([peer.called()])
    await eventually(lambda: peer.calls)
    await server.call("DELETE", f"/workflow/{workflow_id}")
    released.set()

    assert await eventually(lambda: peer.got("cancel")) == [{"id": "t1"}]


@both_versions
async def test_get_agent_card_and_cancel_agent(server, peer):
    card = await outcome(server, task("card", "GET_AGENT_CARD", {"agentUrl": peer.url}))
    inputs = {"agentUrl": peer.card_url, "taskId": "t1"}
    cancel = await outcome(server, task("cancel", "CANCEL_AGENT", inputs))

    assert card["outputData"]["agentCard"]["name"] == "peer"
    assert cancel["outputData"]["task"] == DONE | {"status": {"state": "canceled"}}


async def test_cancel_agent_terminates_a_run_of_our_own(server, mock):
    mock.brain = never
    run = (await server.post("/agent/start", {"agentConfig": HELPER, "prompt": "Hi"}))[
        "executionId"
    ]
    inputs = {"agentType": "conductor", "executionId": run, "reason": "Enough"}

    cancel = await outcome(server, task("cancel", "CANCEL_AGENT", inputs))

    assert cancel["outputData"] == {"executionId": run, "canceled": True}
    assert (await server.agent(run))["reasonForIncompletion"] == "Enough"

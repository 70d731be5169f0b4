"""The same tasks under `tenuto worker`."""

import pytest

from tests.handlers.agent.scenes import outcome
from tests.handlers.agent.workers import worker
from tests.support.api import eventually, task
from tests.support.servers import Server

pytestmark = pytest.mark.full


async def test_a_worker_streams_polls_and_cancels(db, peer):
    async with (
        Server(db, remote_tasks=["AGENT", "GET_AGENT_CARD", "CANCEL_AGENT"]) as server,
        worker(server.url, server.url),
    ):
        card = await outcome(server, task("card", "GET_AGENT_CARD", {"agentUrl": peer.url}))
        assert card["outputData"]["agentCard"]["name"] == "peer"

        streamed = await server.start([peer.called(streaming=True)])
        await server.task(streamed, "agent", lambda task: "taskId" in task["outputData"])
        peer.state = "completed"
        peer.stream_ends.set()
        assert (await server.ended(streamed))["output"]["text"] == "Hello"
        assert [name for name, _ in peer.calls] == ["stream"]

        peer.state = "working"
        pushed = await server.start([peer.called(pushNotification=True)])
        await eventually(lambda: peer.got("get"))
        assert [send["configuration"] for send in peer.got("send")] == [{"blocking": False}]
        await server.call("DELETE", f"/workflow/{pushed}")
        assert await eventually(lambda: peer.got("cancel")) == [{"id": "t1"}]

        inputs = {"agentUrl": peer.url, "taskId": "t1"}
        cancel = await outcome(server, task("cancel", "CANCEL_AGENT", inputs))
        assert cancel["outputData"]["task"]["status"] == {"state": "canceled"}

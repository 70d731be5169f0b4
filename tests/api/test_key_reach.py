"""What a key cannot do on a route that lets it in: settle a pause, or stream on once revoked."""

import asyncio

import aiohttp
import pytest

from tests.support import agents
from tests.support.agents import config, http, human
from tests.support.api import eventually, task
from tests.support.logins import lock, new_secret
from tests.support.mock import calls
from tests.support.pauses import next_pause
from tests.support.servers import Server


async def headers_of(server, role):
    return {"Authorization": f"Bearer {await new_secret(server, role)}"}


@pytest.mark.parametrize("kind", ["workflow", "agent"])
async def test_a_worker_cannot_settle_a_pause_through_its_task(server, mock, kind):
    await lock(server)
    worker, operator = await headers_of(server, "worker"), await headers_of(server, "operator")
    if kind == "agent":
        mock.script(calls(("refund", {})), "Refunded")
        id = await agents.start(server, config(http(mock, "refund", gated=True)))
    else:
        id = await server.start([task("refund", "HUMAN")])
    pause, yes = await next_pause(server, id), {"approved": True}
    result = {"workflowInstanceId": id, "taskId": pause["id"], "outputData": yes}
    for status in ("COMPLETED", "FAILED", "IN_PROGRESS"):
        by_id, by_ref = result | {"status": status}, f"/{id}/{pause['taskRefName']}/{status}"
        ways = {"": by_id, "/update-v2": by_id, by_ref: yes, f"{by_ref}/sync": yes}
        for path, body in ways.items():
            reply = await server.send("POST", f"/tasks{path}", body, headers=worker)
            assert reply.status == 403
            assert "a task that waits for a person needs" in reply.body["message"]
    assert await next_pause(server, id) == pause

    await server.post("/tasks", result | {"status": "COMPLETED"}, headers=operator)
    assert (await server.get(f"/inbox/{pause['id']}"))["answeredBy"] == "operator"


async def test_a_stream_is_cut_off_when_its_key_is_revoked(db, mock):
    async with Server(db, mock.env, a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": config(agents.worker("work"))})
        mock.script(calls(("ask", {"question": "Who?"})), calls(("work", {})), "Done")
        id = await agents.start(server, config(human()))
        pause, events = await next_pause(server, id), f"{server.url}/api/agent/stream/{id}"
        message = {"role": "user", "messageId": "m", "parts": [{"kind": "text", "text": "Go"}]}
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "message/stream"}
        rpc["params"] = {"message": message}

        keyless = await server.http.get(events)
        await lock(server)
        worker = await headers_of(server, "worker")
        kept = await server.http.get(events)
        revoked = [
            await server.http.get(events, headers=worker),
            await server.http.post(f"{server.url}/api/a2a/agent/helper", json=rpc, headers=worker),
        ]
        await server.poll("work")
        await server.app.services.keys.revoke("worker")
        for stream in (keyless, *revoked):
            with pytest.raises(aiohttp.ClientPayloadError):  # a clean end would pass for success
                await asyncio.wait_for(stream.read(), 15)
        await eventually(lambda: server.app.services.streams.open == 1)

        await server.post(f"/inbox/{pause['id']}/answer", {"response": "Ada"})
        assert "event:done" in await kept.text()

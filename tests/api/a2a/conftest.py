"""A server with an agent and two workflows, and a bare JSON-RPC caller in each version."""

import json
from uuid import uuid4

import pytest

from tests.support.agents import config, human
from tests.support.api import task
from tests.support.servers import Server

METHODS = {
    "send": ("message/send", "SendMessage"),
    "stream": ("message/stream", "SendStreamingMessage"),
    "get": ("tasks/get", "GetTask"),
    "list": ("tasks/list", "ListTasks"),
    "cancel": ("tasks/cancel", "CancelTask"),
    "subscribe": ("tasks/resubscribe", "SubscribeToTask"),
    "push": ("tasks/pushNotificationConfig/set", "CreateTaskPushNotificationConfig"),
    "extended": ("agent/getAuthenticatedExtendedCard", "GetExtendedAgentCard"),
}


class Caller:
    def __init__(self, server, v1, path):
        self.server, self.v1, self.path = server, v1, path
        self.headers = {"A2A-Version": "1.0"} if v1 else {}

    def at(self, path):
        return Caller(self.server, self.v1, path)

    def state(self, name):
        return "TASK_STATE_" + name.upper().replace("-", "_") if self.v1 else name

    def part(self, kind, value):
        return {kind: value} if self.v1 else {"kind": kind, kind: value}

    def message(self, text="Go", data=None, **fields):
        parts = [self.part("text", text), *([self.part("data", data)] if data else [])]
        own = {"role": "ROLE_USER"} if self.v1 else {"kind": "message", "role": "user"}
        return {"messageId": str(uuid4()), "parts": parts} | own | fields

    def request(self, method, params):
        return {"jsonrpc": "2.0", "id": 7, "method": METHODS[method][self.v1], "params": params}

    async def reply(self, method, **params):
        request = self.request(method, params)
        reply = await self.server.post(f"/a2a/{self.path}", request, headers=self.headers)
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", 7)
        return reply

    async def result(self, method, **params):
        reply = await self.reply(method, **params)
        assert "error" not in reply, reply
        return reply["result"]

    async def code(self, method, **params):
        return (await self.reply(method, **params))["error"]["code"]

    async def send(self, *content, wait=True, **fields):
        at_once = {"returnImmediately": True} if self.v1 else {"blocking": False}
        options = {} if wait else {"configuration": at_once}
        result = await self.result("send", message=self.message(*content, **fields), **options)
        return result["task"] if self.v1 else result

    async def events(self, method, **params):
        """Each event's kind, as 0.3 names it, and the event."""
        url, request = f"{self.server.url}/api/a2a/{self.path}", self.request(method, params)
        async with self.server.http.post(url, json=request, headers=self.headers) as response:
            assert response.content_type == "text/event-stream"
            async for line in response.content:
                if line.startswith(b"data:"):
                    result = json.loads(line[5:])["result"]
                    if self.v1:
                        [(kind, event)] = result.items()
                        yield kind.replace("Update", "-update"), event
                    else:
                        yield result["kind"], result


@pytest.fixture
async def served(any_db, mock):
    async with Server(any_db, mock.env, a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": config(human())})
        order = {
            "tasks": [task("size", "HUMAN", {"question": "Which size?"}), task("ok", "HUMAN")],
            "inputTemplate": {"margin": 3},
            "outputParameters": {"text": "${size.output._a2a_text}", "n": "${workflow.input.n}"},
        }
        opted_in = {"metadata": {"a2a.enabled": True, "a2a.tags": ["shop"]}}
        await server.post("/metadata/workflow", {"name": "order"} | order | opted_in)
        await server.post("/metadata/workflow", {"name": "private"} | order)
        yield server


@pytest.fixture(params=["0.3", "1.0"])
def agent(request, served):
    return Caller(served, request.param == "1.0", "agent/helper")


@pytest.fixture
def order(agent):
    return agent.at("workflow/order")

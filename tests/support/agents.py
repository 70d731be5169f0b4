"""Agent configs, and ways to run them and to read what the model was told."""

import asyncio
import json


def config(*tools, **fields):
    return {"name": "helper", "model": "openai/test", "tools": list(tools), **fields}


def worker(name, **fields):
    return {"name": name, **fields}


def human(name="ask"):
    return {"name": name, "toolType": "human"}


def http(mock, name, gated=False, **settings):
    settings = {"url": f"{mock.url}/tool/{name}", "method": "POST", **settings}
    return {"name": name, "toolType": "http", "approvalRequired": gated, "config": settings}


async def start(server, agent, **request):
    started = await server.post("/agent/start", {"agentConfig": agent, "prompt": "Go"} | request)
    return started["executionId"]


async def ended(server, id):
    return await server.agent(id, lambda status: status["isComplete"])


async def run(server, agent, **request):
    return await ended(server, await start(server, agent, **request))


async def all_events(server, id, after=None):
    return [event async for event in server.events(id, after)]


def results(request):
    """The tool results in a request to the model."""
    return [json.loads(m["content"]) for m in request["messages"] if m["role"] == "tool"]


def last_said(request):
    return request["messages"][-1]["content"]


class Held:
    """A step or a tool of the mock's that gives its answer only once it is released."""

    def __init__(self, answer):
        self._answer, self._released = answer, asyncio.Event()
        self.reached = asyncio.Event()
        self.release = self._released.set

    async def __call__(self, _request):
        self.reached.set()
        await self._released.wait()
        return self._answer

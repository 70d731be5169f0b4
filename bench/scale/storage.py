"""Runs that hand the same text on, again and again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from aiohttp.test_utils import TestServer

from bench.model import ENVELOPE, PADDING, USAGE
from bench.rig import Rig, expect
from bench.scale import Case

Json = dict[str, Any]

_WINDOW_BYTES = 12_000


@asynccontextmanager
async def _provider(description: Json | None = None, window: int = 0) -> AsyncIterator[Json]:
    """A model that always says the same. Yields its `url`, and a count of its `calls`."""
    found: Json = {"calls": 0}

    async def chat(request: web.Request) -> web.Response:
        found["calls"] += 1
        if 0 < window < len(await request.read()):
            return web.json_response({"error": {"message": "context_length_exceeded"}}, status=400)
        message = {"role": "assistant", "content": PADDING}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return web.json_response(ENVELOPE | {"choices": [choice], "usage": USAGE})

    async def describe(_: web.Request) -> web.Response:
        return web.json_response(description)

    app = web.Application(client_max_size=2**30)
    app.add_routes([web.post("/chat/completions", chat), web.get("/openapi.json", describe)])
    async with TestServer(app, host="127.0.0.1") as server:
        found["url"] = f"http://127.0.0.1:{server.port}"
        yield found


def _task(ref: str, kind: str, inputs: Json, **fields: object) -> Json:
    return {"name": ref, "taskReferenceName": ref, "type": kind, "inputParameters": inputs} | fields


def _agent(name: str, provider: Json, **fields: object) -> Json:
    return {"name": name, "model": "openai/bench", "baseUrl": provider["url"]} | fields


async def _complete(rig: Rig, task: Json) -> None:
    workflow = {"name": "scale", "tasks": [task], "outputParameters": {"done": True}}
    await rig.call("PUT", "/metadata/workflow", [workflow])
    run_id = await rig.call("POST", "/workflow", {"name": "scale"})
    while (run := await rig.call("GET", f"/workflow/{run_id}/status"))["status"] == "RUNNING":
        await asyncio.sleep(0.05)
    expect("The run", run["status"], "COMPLETED")


async def _ask(rig: Rig, agent: Json, **more: object) -> None:
    given = {"agentType": "conductor", "agentConfig": agent, "prompt": "Go"}
    await _complete(rig, _task("ask", "AGENT", given | more))


async def _chat_loop(rig: Rig, passes: int) -> None:
    """The rig's model is brief, so a participant says the most."""
    asked = {"llmProvider": "openai", "model": "bench", "participants": {"say": "assistant"}}
    body = [
        _task("say", "INLINE", {"evaluatorType": "javascript", "expression": "'x'.repeat(1000)"}),
        _task(
            "chat", "LLM_CHAT_COMPLETE", asked | {"messages": [{"role": "user", "message": "0"}]}
        ),
    ]
    condition = f"$.loop.iteration < {passes}"
    await _complete(rig, _task("loop", "DO_WHILE", {}, loopCondition=condition, loopOver=body))
    expect("The model's calls", (await rig.calls())["model"], passes)


async def _round_robin(rig: Rig, turns: int) -> None:
    async with _provider() as provider:
        members = [_agent(name, provider) for name in "ab"]
        await _ask(
            rig, _agent("team", provider, agents=members, strategy="round_robin", maxTurns=turns)
        )
        expect("The model's calls", provider["calls"], turns)


async def _api_tool(rig: Rig, operations: int) -> None:
    fields = {f"field{n}": {"type": "string", "description": "x" * 100} for n in range(100)}
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Item"}}}}
    paths = {f"/{n}": {"post": {"requestBody": body}} for n in range(operations)}
    components = {"schemas": {"Item": {"type": "object", "properties": fields}}}
    async with _provider(
        {"openapi": "3.0.0", "paths": paths, "components": components}
    ) as provider:
        tool = {"name": "api", "toolType": "api"}
        settings = {"config": {"url": f"{provider['url']}/openapi.json"}}
        for _ in range(3):
            await _ask(rig, _agent("caller", provider, tools=[tool | settings]))
        expect("The model's calls", provider["calls"], 6)  # each run first picks its tools


async def _unlisted_window(rig: Rig, turns: int) -> None:
    async with _provider(window=_WINDOW_BYTES) as provider:
        for _ in range(turns):
            await _ask(rig, _agent("talker", provider), sessionId="scale")
        refusals = provider["calls"] - turns
        expect(f"Whether {refusals} refusals are few", 0 < refusals <= 3, True)


CASES = [
    Case("chat-loop", 50, _chat_loop, squared=("CPU s",)),
    Case("round-robin", 25, _round_robin, squared=("CPU s",)),
    Case("api-tool", 100, _api_tool),
    Case("unlisted-window", 20, _unlisted_window),
]

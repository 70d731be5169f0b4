"""An agent with no framework: a loop of HTTP calls, each of which an engine can make a step."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from bench.peers.clients.tool import doubler
from bench.peers.functions import FUNCTIONS, STEPS, Step
from bench.peers.protocol import STREAMED, Stage

PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "double", "parameters": PARAMETERS}}]

Function = Callable[[Step, str, str], Awaitable[str]]


@asynccontextmanager
async def workflow_of(stage: Stage) -> AsyncIterator[tuple[Function, list[Step]]]:
    """The loop and its steps, unless the option `function` names one of `functions.py`."""
    if name := stage.options.get("function"):
        yield FUNCTIONS[name], STEPS
        return
    async with (
        aiohttp.ClientSession(stage.model_url, raise_for_status=True) as http,
        doubler(stage.model_url) as double,
    ):

        async def ask(history: list[dict[str, Any]], stream: bool) -> dict[str, Any]:
            request = {"model": "bench", "tools": TOOLS, "messages": history, "stream": stream}
            async with http.post("/v1/chat/completions", json=request) as reply:
                if stream:
                    return await _joined(reply)
                return (await reply.json())["choices"][0]["message"]

        async def loop(step: Step, _: str, prompt: str) -> str:
            history = [{"role": "user", "content": prompt}]
            while True:
                history.append(said := await step(ask, history, prompt.startswith(STREAMED)))
                if "tool_calls" not in said:
                    return said["content"]
                [call] = said["tool_calls"]
                result = await step(double, json.loads(call["function"]["arguments"])["n"])
                history.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
                )

        yield loop, [ask, double]


async def _joined(reply: aiohttp.ClientResponse) -> dict[str, Any]:
    """The scripted model sends text in pieces, and a tool call whole."""
    message, pieces = {}, []
    async for line in reply.content:
        if line.startswith(b"data: {"):
            delta = json.loads(line[6:])["choices"][0]["delta"]
            pieces.append(delta.get("content", ""))
            message |= delta
    return message | {"content": "".join(pieces)}

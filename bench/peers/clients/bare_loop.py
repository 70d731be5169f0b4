"""The same HTTP calls with nothing around them, and nothing kept."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from bench.peers.clients.tool import doubler
from bench.peers.protocol import Client, Stage

PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "double", "parameters": PARAMETERS}}]


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession(stage.model_url) as http, doubler(stage.model_url) as double:

        async def run(_: str, prompt: str) -> str:
            history = [{"role": "user", "content": prompt}]
            while True:
                request = {"model": "bench", "tools": TOOLS, "messages": history}
                async with http.post("/v1/chat/completions", json=request) as reply:
                    history.append(said := (await reply.json())["choices"][0]["message"])
                if "tool_calls" not in said:
                    return said["content"]
                [call] = said["tool_calls"]
                result = json.dumps(await double(**json.loads(call["function"]["arguments"])))
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})

        yield Client(run)

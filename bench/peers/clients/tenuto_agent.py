"""A Python agent on embedded Tenuto, whose tool is a function."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import aiohttp

import tenuto
from bench.peers.protocol import Client, Stage


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    os.environ.update(OPENAI_BASE_URL=f"{stage.model_url}/v1", OPENAI_API_KEY="bench")
    # Async functions have an event loop of their own, so the first call opens the session.
    http = cache(lambda: aiohttp.ClientSession(stage.model_url, raise_for_status=True))

    @tenuto.tool
    async def double(n: int) -> dict[str, Any]:
        """Double a number."""
        async with http().post("/double", json={"n": n}) as reply:
            return await reply.json()

    agent = tenuto.Agent("bench", model="openai/bench", tools=[double])
    async with tenuto.Tenuto(f"{stage.folder}/tenuto.db", agents=[agent]) as engine:
        yield Client(lambda _, prompt: engine.run(agent, prompt))

"""The same HTTP calls with nothing around them, and nothing kept."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from bench.peers.clients.loop import workflow_of
from bench.peers.protocol import Client, Stage


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    async with workflow_of(stage) as (function, _):
        yield Client(partial(function, lambda step, *arguments: step(*arguments)))

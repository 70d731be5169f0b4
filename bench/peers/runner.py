"""A peer's client process: `python -m bench.peers.runner MODULE`.

It reads a line of JSON for the stage and one for each batch of runs, and answers each with a line.
"""

import asyncio
import importlib
import json
import os
import sys
import time
from typing import Any

from bench.peers.protocol import Client, Stage


async def _batch(
    client: Client, ids: list[str], prompt: str | None, at_once: int, seconds: float | None
) -> list[Any]:
    """The text and seconds of each run. Without a prompt, the runs have already begun.

    After `seconds`, the runs in flight finish and the other ids are left unused.
    """
    left, outcomes = iter(ids), []
    deadline = time.perf_counter() + (seconds or float("inf"))

    async def lane() -> None:
        for id in left:
            began = time.perf_counter()
            try:
                text = await (client.collect(id) if prompt is None else client.run(id, prompt))
            except Exception as error:
                text = f"{error!r}, from {error.__cause__!r}" if error.__cause__ else repr(error)
            outcomes.append((text, time.perf_counter() - began))
            if time.perf_counter() > deadline:
                return

    await asyncio.gather(*(lane() for _ in range(at_once)))
    return outcomes


async def _serve(module: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for an answer

    async def exchange(answer: object) -> Any:
        print(json.dumps(answer), file=answers, flush=True)
        return json.loads(await asyncio.to_thread(sys.stdin.readline))

    connect = importlib.import_module(f"bench.peers.clients.{module}").connect
    async with connect(Stage(**await exchange("imported"))) as client:
        batch = await exchange("connected")
        while True:
            batch = await exchange(await _batch(client, **batch))


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1]))

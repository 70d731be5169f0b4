"""A crowd of runs that wait on a slow, streaming model: `python -m bench.streaming [RUNS]`."""

import asyncio
import random
import re
import statistics
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import uvloop

from bench.rig import Rig, expect, serving
from bench.slow_model import LEAST_WORDS, WORD, answer_of
from bench.workloads import many

RUNS = 5000
READS_PER_SECOND = 50

MEMORY, READS = "Streaming runs, peak MB", "Status read, p99 ms"


async def waiting_on_a_model(runs: int = RUNS) -> dict[str, float]:
    async with AsyncExitStack() as stack:
        db = f"{stack.enter_context(TemporaryDirectory())}/bench.db"
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        await stack.enter_async_context(http)
        model = await stack.enter_async_context(serving(http, ["bench.slow_model", str(runs)], {}))
        provider = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "bench"}
        command = ["tenuto", "serve", "--db", db, "--port"]
        server = await stack.enter_async_context(serving(http, command, provider))
        return await _measure(Rig(http, server, model, db), runs)


async def _measure(rig: Rig, runs: int) -> dict[str, float]:
    """Statuses are read from the last start to the last end, on a clock that no slow read holds."""
    await rig.deploy("http")
    prompts: dict[str, str] = {}
    unstarted = map(str, range(runs))

    async def start() -> None:
        prompt = next(unstarted)
        prompts[await rig.call("POST", "/workflow/bench", {"turns": prompt})] = prompt

    await many(runs, start)
    ids, reads = list(prompts), []
    async with asyncio.TaskGroup() as group:
        all_ended = group.create_task(_all_ended(rig))
        while not all_ended.done():
            reads.append(group.create_task(_time_read(rig, random.choice(ids))))
            await asyncio.sleep(1 / READS_PER_SECOND)

    async def check() -> None:
        id, prompt = prompts.popitem()
        workflow = await rig.call("GET", f"/workflow/{id}?includeTasks=false")
        text = workflow["output"].get("text", "")
        expect("The answer", text, answer_of(prompt, max(text.count(WORD), LEAST_WORDS)))

    await many(runs, check)
    expect("Calls", await rig.calls(), {"model": runs})
    cuts = statistics.quantiles([read.result() for read in reads], n=100)
    return {MEMORY: _peak_megabytes(rig.server.pid), READS: cuts[98] * 1000}


async def _all_ended(rig: Rig) -> None:
    await asyncio.sleep(LEAST_WORDS)
    while (await rig.call("GET", "/workflow/search?size=1&query=status=RUNNING"))["totalHits"]:
        await asyncio.sleep(0.25)


async def _time_read(rig: Rig, id: str) -> float:
    began = time.perf_counter()
    await rig.call("GET", f"/workflow/{id}/status")
    return time.perf_counter() - began


def _peak_megabytes(pid: int) -> float:
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


if __name__ == "__main__":
    print(uvloop.run(waiting_on_a_model(*map(int, sys.argv[1:]))))

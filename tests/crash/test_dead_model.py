"""A batch of runs whose first model dies and returns. TRIAL_SCALE multiplies the runs."""

import asyncio
import os
from collections import Counter

import pytest

from tests.support.agents import config, ended, http, results, run, start
from tests.support.api import eventually
from tests.support.mock import calls, failure
from tests.support.servers import ServerProcess

SCALE = float(os.environ.get("TRIAL_SCALE", "1"))
TOOL_TURNS = 3


@pytest.mark.long
@pytest.mark.timeout(300 * max(SCALE, 1))
async def test_runs_leave_a_dead_model_and_return_to_it(any_db, mock):
    count = max(round(200 * SCALE), 20)
    agent = config(http(mock, "step"), model="openai/first", fallbackModels=["openai/second"])
    seen, held = Counter(), set()
    dead, killed = asyncio.Event(), asyncio.Event()

    async def brain(request):
        prompt = next(m["content"] for m in request["messages"] if m["role"] == "user")
        done = len(results(request))
        if request["model"] == "first" and dead.is_set():
            seen["dead"] += 1
            return failure(503)
        if done == 2 and not killed.is_set():
            # No tool is in flight at the kill: one that is cut off may rightly run again.
            held.add(prompt)
            await killed.wait()
        seen[request["model"]] += 1
        if seen["first"] == count // 2:
            dead.set()
        return "Done" if done == TOOL_TURNS else calls(("step", {"id": f"{prompt}/{done}"}))

    async def is_back():
        assert (await run(server, agent | {"tools": []}, prompt="Back?"))["status"] == "COMPLETED"
        return mock.requests[-1]["model"] == "first"

    mock.brain = brain
    async with ServerProcess(any_db, mock.env) as server:
        runs = await asyncio.gather(*(start(server, agent, prompt=str(n)) for n in range(count)))
        await eventually(lambda: len(held) == count, 120)
        await server.halt()
        killed.set()
        await server.boot()  # the new node has yet to learn that the model is dead
        assert {(await ended(server, id))["status"] for id in runs} == {"COMPLETED"}
        dead.clear()
        mock.brain = lambda: "Yes"
        await eventually(is_back, 40)

    steps = Counter(call["body"]["id"] for call in mock.tool_calls)
    assert steps == Counter(f"{n}/{turn}" for n in range(count) for turn in range(TOOL_TURNS))
    print(f"\n{count} runs, {len(steps)} tool calls, each once. Model calls: {dict(seen)}")
    assert 0 < seen["dead"] < 30

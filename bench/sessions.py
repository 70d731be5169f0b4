"""A session's storage must follow its new text: its last turns may cost no more than its first."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from bench.model import answer_after
from bench.rig import Rig, expect

Json = dict[str, Any]

TURNS, SAMPLE = 500, 100
MOST_TIMES = 1.25
PROMPT = "0".ljust(1000)  # the model reads it as a number of tool calls


async def sessions(rig: Rig) -> AsyncIterator[tuple[str, float]]:
    for session, resends in (("record", False), ("resent", True)):
        history: list[Json] = []
        sizes = [rig.stored_bytes()]
        for _ in range(TURNS):
            history = await _turn(rig, session, history if resends else [])
            sizes.append(rig.stored_bytes())
        expect("Messages in the conversation", len(history), 2 * TURNS)
        first, last = sizes[SAMPLE] - sizes[0], sizes[-1] - sizes[-1 - SAMPLE]
        found = f"The last turns cost {last / first:.2f} times the first. Within bounds"
        expect(found, last <= MOST_TIMES * first, True)
        yield f"KB per turn, first {SAMPLE}, {session}", first / SAMPLE / 1000
        yield f"KB per turn, last {SAMPLE}, {session}", last / SAMPLE / 1000


async def _turn(rig: Rig, session: str, memory: list[Json]) -> list[Json]:
    """Returns the history as the SDK reads it."""
    agent = {"name": "talker", "model": "openai/bench", "memory": {"messages": memory}}
    request = {"agentConfig": agent, "prompt": PROMPT, "sessionId": session}
    run_id = (await rig.call("POST", "/agent/start", request))["executionId"]
    while not (await rig.call("GET", f"/agent/{run_id}/status"))["isComplete"]:
        await asyncio.sleep(0.005)
    run = await rig.call("GET", f"/workflow/{run_id}?includeTasks=false")
    expect("The answer", run["output"].get("result"), answer_after(0))
    return list(run["variables"]["messages"])

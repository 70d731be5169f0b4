"""Many agents find a provider's pace, with no setting. TRIAL_SCALE multiplies the agents."""

import asyncio
import os
import time

import pytest

from tests.support.agents import config, ended, start
from tests.support.api import eventually
from tests.support.mock import failure
from tests.support.servers import ServerProcess

SCALE = float(os.environ.get("TRIAL_SCALE", "1"))
AGENTS = max(round(500 * SCALE), 50)
PER_SECOND = 25


class Provider:
    """Takes so many calls in each second of the clock, and refuses the rest."""

    def __init__(self, headers):
        self.headers = headers
        self.second = self.used = self.answered = 0

    async def __call__(self, request):
        if (second := int(time.monotonic())) != self.second:
            self.second, self.used = second, 0
        if self.used == PER_SECOND:
            return failure(429, "Rate limit reached", self.headers)
        self.used += 1
        await asyncio.sleep(0.2)
        self.answered += 1
        return "Done"


@pytest.mark.long
@pytest.mark.parametrize("headers", [None, {"Retry-After": "1"}])
async def test_agents_that_start_together_find_the_pace(sqlite_db, mock, headers):
    provider = Provider(headers)
    mock.brain = lambda _: provider
    async with ServerProcess(sqlite_db, mock.env) as server:
        began = time.monotonic()
        ids = await asyncio.gather(*(start(server, config()) for _ in range(AGENTS)))
        await eventually(lambda: provider.answered == AGENTS, 120)
        seconds = time.monotonic() - began
        assert {(await ended(server, id))["status"] for id in ids} == {"COMPLETED"}
    print(f"{AGENTS} agents in {seconds:.1f} s, with {len(mock.requests)} requests")
    # The first burst is sent before any refusal comes, and is no smaller at a smaller scale.
    assert len(mock.requests) - AGENTS < (0.3 * AGENTS if SCALE >= 1 else AGENTS)

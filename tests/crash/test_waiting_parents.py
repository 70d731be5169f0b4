"""A parent that waits holds nothing that its child needs. TRIAL_SCALE multiplies the parents."""

import asyncio
import os

import pytest

from tests.support.agents import last_said, start
from tests.support.api import eventually
from tests.support.servers import ServerProcess
from tests.support.teams import child

PARENTS = max(round(1000 * float(os.environ.get("TRIAL_SCALE", "1"))), 30)
PATIENCE_SECONDS = max(PARENTS / 5, 30)


@pytest.mark.long
@pytest.mark.timeout(4 * PATIENCE_SECONDS)
async def test_parents_that_all_wait_at_once_all_finish_after_a_kill(db, mock):
    mock.brain = lambda request: f"Did {last_said(request)}"
    member = child("member", callbacks=[{"position": "before_agent", "taskName": "hold"}])
    team = {"name": "team", "strategy": "sequential", "agents": [member]}

    async def have(name, status):
        found = await server.get("/agent/executions", agentName=name, status=status, size=1)
        return found["totalHits"] == PARENTS

    async def release(count):
        for _ in range(count):
            await server.report(await server.poll("hold"), output={})

    async with ServerProcess(db, mock.env) as server:
        ids = await asyncio.gather(
            *(start(server, team, prompt=f"job {n}") for n in range(PARENTS))
        )
        await eventually(lambda: have("member", "RUNNING"), PATIENCE_SECONDS)
        await server.restart()
        assert await have("team", "RUNNING")
        await asyncio.gather(*(release(len(ids[n::10])) for n in range(10)))
        await eventually(lambda: have("team", "COMPLETED"), PATIENCE_SECONDS)
        answers = [(await server.agent(id))["output"]["result"] for id in ids]

    assert answers == [f"Did job {n}" for n in range(PARENTS)]
    assert len(mock.requests) == PARENTS

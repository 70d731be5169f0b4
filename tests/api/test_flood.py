"""More starts at once than the server has room for, through the API and the console."""

import asyncio

from tenuto.model.limits import LIMITS
from tests.support import agents
from tests.support.agents import Held, config
from tests.support.api import eventually, task

ROOM, FLOOD = 5, 100


async def test_a_flood_leaves_only_the_runs_that_were_accepted(server, mock, monkeypatch):
    monkeypatch.setattr(LIMITS, "backlog", ROOM)
    await server.post("/agent/deploy", {"agentConfig": config()})
    await server.post("/metadata/workflow", {"name": "pack", "tasks": [task("pack")]})
    mock.script(*[held := Held("Done")] * FLOOD)

    async def rows():
        tables = ("executions", "definitions")
        select = server.app.engine.store.select
        return [(await select(f"SELECT count(*) FROM {table}"))[0][0] for table in tables]

    async def flood():
        bodies = (
            {"agentConfig": config() | {"instructions": f"Be number {n}"}, "prompt": "Go"}
            for n in range(FLOOD)
        )
        return await asyncio.gather(*(server.send("POST", "/agent/start", b) for b in bodies))

    runs, definitions = await rows()
    replies = await flood()
    accepted = [reply.body["executionId"] for reply in replies if reply.status == 200]
    assert 0 < len(accepted) <= 2 * ROOM
    await eventually(lambda: len(mock.requests) == len(accepted))
    monkeypatch.setattr(LIMITS, "backlog", len(accepted))  # full, though the steps are over

    for reply in [each for each in replies if each.status != 200] + await flood():
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        assert "--max-backlog" in reply.body["message"]
    for path in ("/agents/helper/start", "/agents/helper/chat?session=s", "/workflows/pack/start"):
        async with server.http.post(server.url + path, data={"prompt": "Go"}) as page:
            assert (page.status, page.content_type) == (429, "text/html")
            assert "--max-backlog" in await page.text()
            assert page.headers["Retry-After"] == "1"
    assert await rows() == [runs + len(accepted), definitions + len(accepted)]

    for id in accepted:
        assert (await server.get(f"/agent/{id}/status"))["status"] == "RUNNING"
    for path in ("/runs", f"/runs/{accepted[0]}", "/health/ready"):
        async with server.http.get(server.url + path) as page:
            assert page.status == 200
    held.release()
    assert {(await agents.ended(server, id))["status"] for id in accepted} == {"COMPLETED"}

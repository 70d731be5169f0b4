"""A message that is posted again under its key is stored once."""

from tests.support import agents
from tests.support.api import task
from tests.support.mock import calls
from tests.support.teams import child


async def post(server, id, key):
    headers = {"Idempotency-Key": key}
    return await server.post(f"/workflow/{id}/messages", {"key": key}, headers=headers)


async def test_a_repeat_gets_the_first_id_even_after_the_run_has_ended(server):
    id = await server.start([task(ref, "PULL_WORKFLOW_MESSAGES") for ref in "ab"])
    first = await post(server, id, "one")
    await server.restart()
    assert await post(server, id, "one") == first
    second = await post(server, id, "two")
    taken = [each["outputData"]["messages"][0]["id"] for each in (await server.ended(id))["tasks"]]
    assert (taken, await post(server, id, "two")) == ([first, second], second)


async def test_a_repeat_does_not_reach_the_next_member_of_a_team(server, mock):
    mock.script(calls(("read", {})), "Read", calls(("read", {})), "Read")
    members = [child(name, {"name": "read", "toolType": "pull_workflow_messages"}) for name in "ab"]
    id = await agents.start(server, {"name": "line", "strategy": "sequential", "agents": members})
    await server.workflow(id, lambda _: len(mock.requests) == 1)
    first = await post(server, id, "one")
    await server.workflow(id, lambda _: len(mock.requests) == 3)
    assert await post(server, id, "one") == first
    await post(server, id, "two")
    await agents.ended(server, id)
    assert agents.results(mock.requests[3])[0]["messages"][0]["payload"] == {"key": "two"}

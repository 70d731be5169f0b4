"""An answer that names no pause and has no key settles only what some caller has been shown."""

from contextlib import aclosing

import pytest

from tests.support.agents import config, ended, http, start
from tests.support.api import agent_task, eventually, task
from tests.support.mock import calls
from tests.support.pauses import Receiver, pauses_of
from tests.support.servers import Server

YES = {"approved": True}
REFUNDS = calls(("refund", {"euros": 10})), calls(("refund", {"euros": 4000})), "Done"


def clerk(mock, **fields):
    return config(http(mock, "refund", gated=True), **fields)


async def opened(server, count):
    """Wait for pauses by a way that shows them to nobody."""

    async def check():
        return len(await server.app.engine.store.select("SELECT id FROM pauses")) == count

    await eventually(check)


async def approve(server, id):
    return (await server.send("POST", f"/agent/{id}/respond", YES)).status


async def at_second_refund(server, mock):
    mock.script(*REFUNDS)
    id = await start(server, clerk(mock))
    await opened(server, 1)
    assert await approve(server, id) == 200
    await opened(server, 2)
    return id


async def by_stream(server, id):
    async with aclosing(server.events(id)) as events:
        async for event in events:
            if "4000" in event.get("content", ""):
                return


async def by_workflow(server, id):
    await server.get(f"/workflow/{id}")


@pytest.mark.parametrize("show", [Server.agent, by_stream, by_workflow, pauses_of])
async def test_a_repeat_is_refused_until_the_next_pause_is_shown(server, mock, show):
    id = await at_second_refund(server, mock)
    assert await approve(server, id) == 409
    await server.restart()
    by_reference = await server.send("POST", f"/tasks/{id}/helper_approval_human/COMPLETED", YES)
    assert (by_reference.status, len(mock.tool_calls)) == (409, 1)

    await show(server, id)
    await server.restart()
    assert await approve(server, id) == 200
    assert (await ended(server, id))["output"]["result"] == "Done"


async def test_the_webhook_shows_a_pause(db, mock):
    receiver = Receiver(mock)
    async with Server(db, receiver.env) as server:
        id = await at_second_refund(server, mock)
        await eventually(lambda: "4000}" in str(receiver.messages))
        assert await approve(server, id) == 200


@pytest.mark.full
async def test_what_one_node_has_shown_another_takes_an_answer_to(postgres_db, mock):
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        id = await at_second_refund(one, mock)
        assert [await approve(node, id) for node in (one, other)] == [409, 409]
        await one.agent(id)
        assert await approve(other, id) == 200


async def test_a_repeat_does_not_reach_the_next_member_of_a_team(server, mock):
    mock.script(REFUNDS[0], "Done", *REFUNDS[1:])
    members = [clerk(mock, name="first"), clerk(mock, name="second")]
    id = await start(server, config(agents=members, strategy="sequential"))
    await opened(server, 1)
    assert await approve(server, id) == 200
    await opened(server, 2)
    assert await approve(server, id) == 409
    await server.agent(id)
    assert await approve(server, id) == 200


async def test_an_agent_tasks_own_look_shows_nobody(server, mock):
    mock.script(*REFUNDS)
    resume = agent_task("resume", executionId="${agent.output.executionId}", prompt="yes")
    tasks = [agent_task(agentConfig=clerk(mock), prompt="Go"), resume, task("later")]
    id = await server.start(tasks)
    await server.poll("later")
    run_id = (await server.task(id, "agent"))["outputData"]["executionId"]
    assert await approve(server, run_id) == 409

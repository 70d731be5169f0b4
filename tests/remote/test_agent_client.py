"""The HTTP AgentClient, against a real runtime."""

import pytest

from tenuto.clients.agents import HttpAgentClient
from tenuto.clients.rest import Rest
from tenuto.model.agent_client import AgentSearch, AgentStartRequest, Owner
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from tests.handlers.agent.scenes import ASKER, asks, ended_run
from tests.support.api import eventually
from tests.support.servers import free_port


@pytest.fixture
def client(server):
    return HttpAgentClient(Rest(server.http, f"{server.url}/api/"))


async def paused(server, client, mock, owner=None):
    mock.script(asks("Well?"))
    request = AgentStartRequest(agent_config=ASKER, prompt="Help", session_id="a b&c")
    id = (await client.start(request, owner=owner)).execution_id
    await server.agent(id)
    return id


async def test_compile_and_deploy(client):
    request = AgentStartRequest(agent_config=ASKER)
    assert (await client.compile(request)).workflow_def["name"] == "helper"
    assert (await client.deploy(request)).version == 1


async def test_a_run_is_found_steered_answered_once_and_streamed(server, client, mock):
    owner, long_answer = Owner("flöw 1", "task%"), "x" * 600_000
    id = await paused(server, client, mock, owner)
    assert (await client.status(id)).owner == owner
    assert (await client.search(AgentSearch(session_id="a b&c"))).results[0]["executionId"] == id
    await client.signal(id, "Hurry")
    mock.script(long_answer)
    times = [await client.respond(id, {"result": "Yes"}, key="ké y") for _ in range(2)]
    assert times[0] and times[0] == times[1]
    events = [event async for event in client.stream(id)]
    assert events[-1]["output"]["result"] == long_answer
    assert [event async for event in client.stream(id, events[-2]["id"])] == events[-1:]
    assert "Hurry" in str(mock.requests[-1])
    await client.cancel(id, owner=owner)
    with pytest.raises(ConflictError):
        await client.cancel(id)


async def test_stop_and_cancel(server, client, mock):
    stopped, cancelled = [await paused(server, client, mock) for _ in range(2)]
    await client.stop(stopped)
    await client.cancel(cancelled, "100% & more?")
    assert (await ended_run(server, stopped))["status"] == "COMPLETED"
    assert (await client.status(cancelled)).reason_for_incompletion == "100% & more?"


@pytest.mark.parametrize("id", ["nobody", "..", "../../health?", "a/b#c"])
async def test_an_id_is_only_ever_an_id(client, id):
    with pytest.raises(NotFoundError) as refusal:
        await client.status(id)
    assert id in str(refusal.value)


async def test_refusals_and_absence_are_told_apart(server, client, mock):
    with pytest.raises(InvalidError, match=r"^`prompt` is required$"):
        await client.start(AgentStartRequest(agent_config=ASKER))
    for url in (f"http://127.0.0.1:{free_port()}", f"{mock.url}/tool/echo"):
        with pytest.raises(UnavailableError):
            await HttpAgentClient(Rest(server.http, f"{url}/api")).status("run")


async def test_its_look_at_a_pause_lets_no_repeated_answer_through(server, client, mock):
    id = await paused(server, client, mock)
    mock.script(asks("Are you sure?"), "Done")
    yes = {"result": "Yes"}
    await client.respond(id, yes)

    async def asks_again():
        return (await client.status(id)).text == "Are you sure?"

    await eventually(asks_again)
    with pytest.raises(ConflictError, match="nobody has been shown"):
        await client.respond(id, yes)
    await server.agent(id)
    await client.respond(id, yes)

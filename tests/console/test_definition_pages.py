from urllib.parse import quote

from tests.support.agents import config, ended, last_said, worker
from tests.support.api import task
from tests.support.forms import form_at, html_at


def started(reply):
    assert reply.status == 303, reply.body
    return reply.headers["Location"].removeprefix("/runs/")


async def test_an_agent_starts_in_the_version_that_is_shown(server, mock):
    assert "No agent is deployed" in await html_at(server, "/agents")
    for instructions in ("Be <b>brief</b>", "Be kind"):
        await server.post("/agent/deploy", {"agentConfig": config(instructions=instructions)})
    assert 'href="/agents/helper"' in await html_at(server, "/agents")
    latest = await html_at(server, "/agents/helper")
    assert "Be kind" in latest and 'href="/agents/helper?version=1"' in latest
    assert "<b>" not in await html_at(server, "/agents/helper?version=1")

    form = await form_at(server, "/agents/helper?version=1")
    for typed, cause in [
        ({}, "Prompt: this is required"),
        ({"Context": "{"}, "Context: this is not valid JSON"),
    ]:
        refused = await form.press("Start", typed)
        assert refused.status == 400 and cause in refused.body
    mock.script("Hi")
    run = await ended(server, started(await form.press("Start", {"Prompt": "1", "Session": "s"})))
    assert (run["sessionId"], last_said(mock.requests[0])) == ("s", "1")
    assert "brief" in mock.requests[0]["messages"][0]["content"]


async def test_a_team_shows_its_members_and_gated_tools(server):
    members = [config(name="ann"), config(name="bob")]
    team = config(worker("refund", approvalRequired=True), agents=members)
    await server.post("/agent/deploy", {"agentConfig": team})
    page = await html_at(server, "/agents/helper")
    assert "ann, bob" in page and "Needs approval" in page


async def test_a_workflow_has_a_field_for_each_input(server):
    assert "No workflow is registered" in await html_at(server, "/workflows")
    name = "ship/{it}? <now>"
    definition = {
        "name": name,
        "tasks": [task("pack", inputs={"n": "${workflow.input.boxes}"})],
        "inputParameters": ["city", "code"],
        "inputTemplate": {"speed": "slow"},
    }
    for version in (1, 2):
        await server.post("/metadata/workflow", definition | {"version": version})
    address = f"/workflows/{quote(name, safe='')}"
    assert f'href="{address}"' in await html_at(server, "/workflows")

    form = await form_at(server, f"{address}?version=1")
    twice = await form.press("Start", {"city": "Oslo", "Other input": '{"city": "Rome"}'})
    assert twice.status == 400 and "also given in its own field" in twice.body
    typed = {"city": "Oslo", "code": '"12"', "boxes": "3", "Other input": '{"tags": []}'}
    run = await server.workflow(started(await form.press("Start", typed | {"Correlation id": "7"})))
    assert run["input"] == {"city": "Oslo", "code": "12", "boxes": 3, "speed": "slow", "tags": []}
    assert (run["workflowVersion"], run["correlationId"]) == (1, "7")


async def test_what_does_not_exist_is_not_found(server):
    for path in ("/agents/nobody", "/workflows/nothing", "/inbox/none", "/inbox?run=none"):
        async with server.http.get(server.url + path) as response:
            assert (response.status, response.content_type) == (404, "text/html")

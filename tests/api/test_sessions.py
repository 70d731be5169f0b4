"""Runs that share a `sessionId` are one conversation."""

import pytest

from tests.support.agents import Held, config, ended, http, human, results, run, start
from tests.support.api import agent_task
from tests.support.mock import calls, failure, texts

SESSIONS = "/agent/sessions"


async def say(server, prompt, session="ann", agent=None):
    return await run(server, agent or config(), prompt=prompt, sessionId=session)


@pytest.fixture(autouse=True)
def echo(mock):
    mock.brain = lambda request: texts(request)[-1].lower()


async def test_a_run_continues_its_own_session_with_its_own_agent(server, mock):
    agent = config(http(mock, "look"), instructions="Be kind.")
    mock.script(calls(("look", {})), "Found.", calls(("look", {})), "Again.")
    await say(server, "A", "user-1", agent)
    await say(server, "B", "user-1", agent)
    await say(server, "C", "user-12", agent)
    await say(server, "D", "user-1", config(name="other"))

    system, first, _, _, answer, second = texts(mock.requests[2])
    assert (system, first, answer, second) == ("Be kind.", "A", "Found.", "B")
    assert len(results(mock.requests[3])) == 2
    assert [texts(request) for request in mock.requests[4:]] == [["Be kind.", "C"], ["D"]]


async def test_agent_tasks_and_runs_by_name_share_a_conversation(server, mock):
    await server.post("/agent/deploy", {"agentConfig": config()})
    asks = [agent_task(text, name="helper", prompt=text, sessionId="ann") for text in "AB"]
    await server.ended(await server.start(asks))
    given = {"prompt": "C", "session_id": "ann"}
    await server.ended(await server.post("/workflow", {"name": "helper", "input": given}))

    assert texts(mock.requests[-1]) == ["A", "a", "B", "b", "C"]


async def test_history_is_valid_after_a_failure_and_a_cancel(server, mock):
    mock.script(failure(400), calls(("ask", {"question": "Which?"})))
    await say(server, "A")
    id = await start(server, config(human()), prompt="B", sessionId="ann")
    await server.agent(id)
    await server.call("DELETE", f"/workflow/{id}")
    await say(server, "C")

    assert texts(mock.requests[-1])[:3] == ["A", "(No answer was given: FAILED)", "B"]
    assert "CANCELED" in results(mock.requests[-1])[0]["error"]


async def test_a_retried_run_replaces_what_it_had_added(server, mock):
    mock.script(failure(400))
    id = (await say(server, "A"))["executionId"]
    await server.post(f"/workflow/{id}/retry")
    await ended(server, id)
    await say(server, "B")

    assert texts(mock.requests[-1]) == ["A", "a", "B"]


async def test_what_a_guardrail_turned_down_is_not_remembered(server, mock):
    rule = {"guardrailType": "regex", "patterns": ["SECRET"], "mode": "block", "onFail": "raise"}
    guardrails = [rule | {"name": place, "position": place} for place in ("input", "output")]
    agent = config(guardrails=guardrails)
    mock.script("SECRET")
    for prompt in ("A", "SECRET", "B"):
        await say(server, prompt, agent=agent)

    assert texts(mock.requests[-1]) == ["A", "(No answer was given: FAILED)", "B"]


async def test_runs_at_once_are_kept_in_the_order_in_which_they_end(server, mock):
    mock.script(slow := Held("late"))
    id = await start(server, config(), prompt="A", sessionId="ann")
    await slow.reached.wait()
    await say(server, "B")
    slow.release()
    await ended(server, id)
    await say(server, "C")

    assert texts(mock.requests[1]) == ["B"]
    assert texts(mock.requests[2]) == ["B", "b", "A", "late", "C"]


async def test_memory_replaces_the_record_or_bounds_it(server, mock):
    await say(server, "A")
    await say(server, "B", agent=config(memory={"messages": [{"role": "user", "message": "M"}]}))
    await say(server, "C", agent=config(memory={"maxMessages": 2}))

    assert [texts(request) for request in mock.requests[1:]] == [["M", "B"], ["B", "b", "C"]]


async def test_resent_history_gives_way_to_the_record(server, mock):
    own = [{"role": "user", "message": "M"}]
    first = await say(server, "A", agent=config(memory={"messages": own}))
    shown = (await server.workflow(first["executionId"]))["variables"]["messages"]
    resending = config(memory={"messages": shown + own})
    await say(server, "B", agent=resending)
    await server.call("DELETE", f"{SESSIONS}/ann")
    await say(server, "C", agent=resending)

    assert [texts(request) for request in mock.requests[1:]] == [["M", "A", "a", "B"], ["M", "C"]]


async def test_members_hear_the_conversation_of_their_team(server, mock):
    team = config(name="team", strategy="sequential", agents=[config()])
    await say(server, "A", agent=team)
    await say(server, "B", agent=team)

    assert texts(mock.requests[1]) == ["A", "a", "B"]
    assert [found["agentName"] for found in (await server.get(SESSIONS))["results"]] == ["team"]


async def test_the_lookup_of_the_sdk_matches_only_the_session(server):
    await run(server, config(), prompt="user-1", sessionId="user-12", idempotencyKey="user-1")

    found = await server.get("/agent/executions", agentName="helper", freeText="user-1")
    assert found["results"] == []
    wild = {"agentConfig": config(), "prompt": "A", "sessionId": "*"}
    assert (await server.send("POST", "/agent/start", wild)).status == 400


class TestOnEitherDatabase:
    @pytest.fixture
    def db(self, any_db):
        return any_db

    async def test_a_conversation_outlasts_its_runs_and_a_restart(self, server, mock):
        first = await say(server, "A")
        await server.call("DELETE", f"/agent/executions/{first['executionId']}/record")
        mock.script(calls(("ask", {"question": "Which?"})), "b")
        id = await start(server, config(human()), prompt="B", sessionId="ann")
        await server.agent(id)
        await say(server, "Meanwhile")
        await server.restart()
        await server.post(f"/agent/{id}/respond", {"answer": "This"})
        await ended(server, id)

        assert texts(mock.requests[-1])[:3] == ["A", "a", "B"]

    async def test_conversations_are_listed_read_and_deleted(self, server):
        for prompt, session in (("A", "a/b c"), ("B", "a/b c"), ("C", "bob")):
            await say(server, prompt, session)
        path = f"{SESSIONS}/a%2Fb%20c"

        listed = await server.get(SESSIONS, start=1)
        assert (listed["totalHits"], listed["results"][0]["runCount"]) == (2, 2)
        runs = (await server.get(path))["runs"]
        assert [[m["message"] for m in run["messages"]] for run in runs] == [["A", "a"], ["B", "b"]]
        assert (await server.send("DELETE", f"{path}?agentName=other")).status == 404
        await server.call("DELETE", path)
        assert (await server.send("GET", path)).status == 404
        assert (await server.get(SESSIONS, agentName="helper"))["totalHits"] == 1

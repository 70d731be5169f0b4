"""Teams in a session, their summing-up, and a person who steps in."""

import pytest

from tests.support.agents import Held, config, ended, last_said, run, start
from tests.support.mock import calls, failure, reply, texts
from tests.support.teams import asked_of, child

HANDOFF = child("desk", agents=[child("tech")], maxTurns=1, instructions="Be kind.")
SWARM = child("desk", agents=[child("tech")], strategy="swarm")
TRANSFER = calls(("desk_transfer_to_tech", {"message": "Yours"}))


@pytest.mark.parametrize(("team", "choice"), [(HANDOFF, "tech"), (SWARM, TRANSFER)])
async def test_members_and_the_summing_up_see_the_session_once(server, mock, team, choice):
    mock.script(choice, "Fixed", "First answer", choice, "Fixed again", "Second answer")
    await run(server, team, prompt="First question", sessionId="ann")
    await run(server, team, prompt="Second question", sessionId="ann")

    for request in mock.requests[-2:]:
        *_, question, answer, now = said = texts(request)
        assert (question, answer) == ("First question", "First answer")
        assert now.startswith("Second question")
        assert str(said).count("First answer") == 1


async def test_a_summing_up_that_is_cut_off_goes_on(server, mock):
    cut_off = [reply({"content": part}, "length") for part in ("It ", "is ")]
    mock.script("tech", "Fixed", *cut_off, "fixed.")
    assert (await run(server, HANDOFF))["output"]["result"] == "It is fixed."
    assert texts(mock.requests[-1])[2::2] == ["It ", "is "]


async def test_a_summing_up_condenses_a_session_that_it_does_not_store(server, mock):
    too_long = failure(400, "context_length_exceeded")
    mock.script("tech", "Fixed", "x" * 20_000, "tech", "Fixed", too_long, "Short")
    await run(server, HANDOFF, sessionId="ann")
    status = await run(server, HANDOFF, sessionId="ann")

    assert status["output"]["result"] == "Short"
    assert len(str(mock.requests[-1])) < 10_000 < len(str(mock.requests[-2]))
    rows = await server.app.engine.store.load(status["executionId"])
    assert not any("xxx" in str(task.input) for task in rows.tasks)


async def test_a_stop_ends_a_swarm_before_its_next_speaker(server, mock):
    mock.script(held := Held(TRANSFER))
    id = await start(server, SWARM)
    await held.reached.wait()
    await server.post(f"/agent/{id}/stop", {})
    held.release()
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert len(mock.requests) == 1


async def test_a_signal_reaches_a_swarms_later_speakers_once(server, mock):
    mock.script(held := Held(TRANSFER))
    mock.brain = lambda _: "Done"
    id = await start(server, SWARM)
    await held.reached.wait()
    await server.post(f"/agent/{id}/signal", {"message": "In French"})
    held.release()
    assert "unseenSignals" not in (await ended(server, id))["output"]
    assert str(texts(asked_of(mock, "tech")[-1])).count("In French") == 1
    assert last_said(mock.requests[-1]).count("In French") == 1


async def test_settings_that_no_team_acts_on_are_warned_of(server):
    async def warnings(agent):
        return (await server.post("/agent/deploy", {"agentConfig": agent})).get("warnings", [])

    [lone] = await warnings(config(gate={"text": "No"}, introduction="Hi"))
    assert lone.endswith("no effect: gate, introduction")
    rules = [{"type": "on_tool_result", "toolName": name, "target": "desk"} for name in ("a", "b")]
    members = [child("tech", {"name": "a"}, introduction="Hi")]
    [idle] = await warnings(SWARM | {"agents": members, "handoffs": rules, "introduction": "Hi"})
    assert "no member has the tool 'b'" in idle


async def test_a_run_without_a_session_shows_its_answer_among_its_messages(server, mock):
    mock.script("Done")
    shown = await server.workflow((await run(server, config()))["executionId"])
    assert [each["message"] for each in shown["variables"]["messages"]] == ["Go", "Done"]


async def test_a_members_introduction_is_not_warned_of_when_it_runs(server, mock, caplog):
    mock.script("tech", "Fixed", "Done")
    await run(server, HANDOFF | {"agents": [child("tech", introduction="I mend things")]})
    assert "I mend things" in last_said(mock.requests[1])
    assert "no effect" not in caplog.text

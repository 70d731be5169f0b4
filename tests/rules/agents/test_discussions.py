"""Teams whose members take turns: `round_robin`, `random` and `manual`."""

import re
from itertools import pairwise

import pytest

from tests.support.agents import ended, last_said, run, start
from tests.support.api import agent_task, by_ref
from tests.support.mock import failure
from tests.support.teams import child


def panel(strategy, turns=3, **fields):
    members = [child(name) for name in ("ann", "bob", "cy")]
    return {"name": "panel", "strategy": strategy, "agents": members, "maxTurns": turns} | fields


def speakers(mock):
    return [request["model"] for request in mock.requests]


@pytest.fixture(autouse=True)
def _talkers(mock):
    mock.brain = lambda request: f"{request['model']} speaks"


async def test_round_robin_starts_with_the_first_and_shows_each_the_transcript(server, mock):
    members = [child("ann", introduction="I argue."), child("bob")]
    status = await run(server, panel("round_robin", agents=members))

    seen = "[ann]: I argue.\n\nGo\n\n[ann]: ann speaks\n\n[bob]: bob speaks"
    assert (speakers(mock), last_said(mock.requests[2])) == (["ann", "bob", "ann"], seen)
    assert status["output"]["result"] == f"{seen}\n\n[ann]: ann speaks"
    assert status["output"]["finishReason"] == "STOP"
    tasks = by_ref(await server.ended(status["executionId"]))
    assert list(tasks) == ["panel_agent_0_ann__1", "panel_agent_1_bob__2", "panel_agent_0_ann__3"]


async def test_round_robin_skips_to_an_allowed_member_and_ends_where_none_is(server, mock):
    allowed = {"ann": ["cy"], "cy": ["bob"], "bob": []}
    status = await run(server, panel("round_robin", 9, allowedTransitions=allowed))
    assert speakers(mock) == ["ann", "cy", "bob"]
    assert status["output"]["result"].endswith("[bob]: bob speaks")


async def test_random_draws_among_those_allowed(server, mock):
    allowed = {"ann": ["bob", "cy"], "bob": ["ann"], "cy": ["ann"]}
    await run(server, panel("random", 50, allowedTransitions=allowed))
    order = speakers(mock)
    assert (len(order), set(order)) == (50, set(allowed))
    assert all(after in allowed[before] for before, after in pairwise(order))


async def test_a_transition_to_a_stranger_is_refused(server):
    team = panel("random", allowedTransitions={"ann": ["zed"]})
    reply = await server.send("POST", "/agent/start", {"agentConfig": team, "prompt": "Go"})
    assert (reply.status, "'zed'" in reply.body["message"]) == (400, True)


async def test_a_failed_member_fails_the_team(server, mock):
    mock.brain = lambda _: failure(400, "No voice")
    status = await run(server, panel("round_robin"))
    assert (status["status"], "No voice" in status["reasonForIncompletion"]) == ("FAILED", True)


def mention(text):
    return {"type": "text_mention", "text": text}


@pytest.mark.parametrize(
    "termination",
    [
        mention("bob speaks"),
        {"type": "stop_message", "stopMessage": "bob speaks"},
        {"type": "max_message", "maxMessages": 2},
        {"type": "token_usage", "maxTotalTokens": 30},
        {"type": "and", "conditions": [mention("ann speaks"), mention("bob speaks")]},
    ],
    ids=lambda termination: termination["type"],
)
async def test_termination_judges_the_replies_and_answers_with_the_transcript(server, termination):
    team = panel("round_robin", 9, termination=termination)
    status = await run(server, team, prompt="End once bob speaks")
    assert status["output"]["finishReason"] == "STOP_CONDITION"
    assert re.findall(r"\[(\w+)\]", status["output"]["result"]) == ["ann", "bob"]
    tasks = (await server.ended(status["executionId"]))["tasks"]
    assert [task["referenceTaskName"] for task in tasks[2:]] == ["panel_termination"]


async def test_stop_when_is_given_the_transcript(server):
    id = await start(server, panel("round_robin", stopWhen={"taskName": "panel_stop_when"}))
    task = await server.poll("panel_stop_when")
    assert task["inputData"]["result"] == "Go\n\n[ann]: ann speaks"
    await complete(server, task, {"should_continue": False})
    assert (await ended(server, id))["output"]["result"] == "Go\n\n[ann]: ann speaks"


async def complete(server, task, output):
    ids = {key: task[key] for key in ("taskId", "workflowInstanceId")}
    await server.post("/tasks", ids | {"status": "COMPLETED", "outputData": output})


async def test_a_transcript_that_a_guardrail_sends_back_is_not_given_out(server):
    guardrail = {"name": "hush", "guardrailType": "regex", "patterns": ["bob"], "onFail": "retry"}
    team = panel("round_robin", guardrails=[guardrail], termination=mention("bob"))
    output = (await run(server, team))["output"]
    assert (output["finishReason"], output["result"]) == ("MAX_TURNS", None)


async def test_a_manual_choice_is_shown_and_answered_through_the_root(server, mock):
    inner = panel("manual", 2, allowedTransitions={"cy": ["bob", "ann"]})
    id = await start(server, {"name": "top", "strategy": "sequential", "agents": [inner]})
    for turn, offered, answer in [
        (1, ["ann", "bob", "cy"], {"selected": "cy"}),
        (2, ["ann", "bob"], {"message": " Bob "}),
    ]:
        pending = (await server.agent(id))["pendingTool"]
        assert pending["taskRefName"] == f"panel_pick_agent__{turn}"
        assert pending["response_schema"]["properties"]["selected"]["enum"] == offered
        refused = await server.send("POST", f"/agent/{id}/respond", {"selected": "zed"})
        assert (refused.status, ", ".join(offered) in refused.body["message"]) == (400, True)
        await server.post(f"/agent/{id}/respond", answer)
    result = (await ended(server, id))["output"]["result"]
    assert result == "Go\n\n[cy]: cy speaks\n\n[bob]: bob speaks"


async def test_an_agent_task_makes_a_manual_choice(server):
    starting = agent_task("ask", agentConfig=panel("manual", 1), prompt="Go")
    resuming = agent_task("pick", executionId="${ask.output.executionId}", prompt="bob")
    tasks = by_ref(await server.ended(await server.start([starting, resuming])))
    assert "ann, bob, cy" in tasks["ask"]["outputData"]["text"]
    assert tasks["pick"]["outputData"]["text"] == "Go\n\n[bob]: bob speaks"


async def test_a_choice_of_nobody_by_the_task_route_is_asked_again_until_a_stop(server, mock):
    id = await start(server, panel("manual"))
    first = (await server.agent(id))["pendingTool"]["pauseId"]
    await complete(server, {"taskId": first, "workflowInstanceId": id}, {"selected": "zed"})
    assert (await server.agent(id))["pendingTool"]["pauseId"] != first
    await server.post(f"/agent/{id}/stop")
    assert ((await ended(server, id))["output"]["finishReason"], mock.requests) == ("STOPPED", [])


async def test_the_definition_shows_the_choice_and_each_member(server):
    compiled = await server.post("/agent/compile", {"agentConfig": panel("manual")})
    pick, switch = compiled["workflowDef"]["tasks"][0]["loopOver"]
    assert (pick["type"], list(switch["decisionCases"])) == ("HUMAN", ["ann", "bob", "cy"])
    assert compiled["requiredWorkers"] == []


async def test_a_failed_choice_fails_the_run_and_a_retry_asks_again(server):
    id = await start(server, panel("manual", 1))
    pause = (await server.agent(id))["pendingTool"]["pauseId"]
    await server.post("/tasks", {"taskId": pause, "workflowInstanceId": id, "status": "FAILED"})
    assert (await ended(server, id))["status"] == "FAILED"
    await server.post(f"/workflow/{id}/retry")
    await server.agent(id, lambda status: status["isWaiting"])
    await server.post(f"/agent/{id}/respond", {"selected": "2"})
    assert (await ended(server, id))["output"]["result"] == "Go\n\n[cy]: cy speaks"


async def test_a_signal_during_a_choice_reaches_the_member_who_is_chosen(server, mock):
    id = await start(server, panel("manual"))
    await server.agent(id)
    await server.post(f"/agent/{id}/signal", {"message": "Be brief"})
    await server.post(f"/agent/{id}/respond", {"selected": "bob"})
    await server.agent(id)
    assert [last_said(request) for request in mock.requests] == ["Go\n\nBe brief"]

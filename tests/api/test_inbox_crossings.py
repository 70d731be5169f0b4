"""The inbox and pauses that come from plans, guardrails, teams and workflows."""

import pytest

from tests.support.agents import config, ended, http, start
from tests.support.api import task
from tests.support.pauses import answer, next_pause
from tests.support.plans import op, plan, planning, step
from tests.support.recordings import replays_alike
from tests.support.teams import child, delegator


async def judged_plan(server, mock, verdict):
    agent = planning(http(mock, "pay", gated=True))
    id = await start(server, agent, static_plan=plan(step("a", op("pay", amount=9))))
    pause = await next_pause(server, id)
    [call] = pause["calls"]
    assert (await answer(server, pause, verdicts={call["id"]: verdict})).status == 200
    status = await ended(server, id)
    await replays_alike(server, id)
    return status


async def test_a_plan_calls_with_the_edited_arguments(server, mock):
    paid = []

    async def pay(request):
        paid.append(await request.json())
        return {}

    mock.tools["pay"] = pay
    status = await judged_plan(server, mock, {"approved": True, "args": {"amount": 5}})
    assert (status["status"], paid) == ("COMPLETED", [{"amount": 5}])


async def test_a_plan_fails_on_a_rejected_call_and_says_why(server, mock):
    status = await judged_plan(server, mock, {"approved": False, "reason": "Too much"})
    assert (status["status"], mock.tool_calls) == ("FAILED", [])
    assert "Too much" in status["reasonForIncompletion"]


async def test_a_review_takes_an_edited_answer(server, mock):
    mock.script("Darn")
    polite = {"name": "polite", "guardrailType": "regex", "patterns": ["Darn"], "onFail": "human"}
    id = await start(server, config(guardrails=[polite]))
    pause = await next_pause(server, id)
    assert pause["kind"] == "review" and "Darn" in str(pause["details"])
    assert (await answer(server, pause, response={"approved": "maybe"})).status == 400
    await answer(server, pause, response={"approved": True, "edited_output": "Oh dear"})
    assert (await ended(server, id))["output"]["result"] == "Oh dear"
    await replays_alike(server, id)


async def test_a_choice_takes_only_a_member(server, mock):
    mock.brain = delegator
    id = await start(server, config(strategy="manual", maxTurns=1, agents=[child("a"), child("b")]))
    pause = await next_pause(server, id)
    assert pause["kind"] == "choice"
    assert (await answer(server, pause, response={"selected": "c"})).status == 400
    await answer(server, pause, response={"selected": "b"})
    await ended(server, id)
    assert [request["model"] for request in mock.requests] == ["b"]
    await replays_alike(server, id)


@pytest.mark.parametrize(
    ("schema", "warned"),
    [
        ({"type": "word"}, True),
        ("string", True),
        ({"type": "string"}, False),
        ({"enum": "${workflow.input.sizes}"}, False),
    ],
)
async def test_a_response_schema_that_checks_nothing_is_warned_of(server, caplog, schema, warned):
    definition = {"name": "w", "tasks": [task("ask", "HUMAN", {"responseSchema": schema})]}
    await server.post("/metadata/workflow", definition)
    assert ("not checked against this part of `responseSchema`" in caplog.text) == warned

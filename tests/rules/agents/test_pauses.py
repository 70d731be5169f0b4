"""Approvals and questions."""

import pytest

from tenuto.model.limits import LIMITS
from tenuto.model.pause_wording import plain_yes_or_no
from tests.support.agents import all_events, config, ended, http, human, last_said, results, start
from tests.support.mock import calls

ROUND = calls(("refund", {"order": 1}), ("lookup", {}), ("refund", {"order": 2}))


async def paused(server, mock, *steps):
    mock.script(*steps)
    agent = config(http(mock, "refund", gated=True), http(mock, "lookup"), human())
    id = await start(server, agent)
    return id, await server.agent(id)


def respond(server, id, answer, **options):
    return server.send("POST", f"/agent/{id}/respond", answer, **options)


def tools_run(mock):
    return sorted(call["name"] for call in mock.tool_calls)


async def test_an_approval_shows_each_gated_call_and_outlasts_a_restart(server, mock):
    id, status = await paused(server, mock, ROUND, "Refunded")
    shown = [(call["name"], call["args"]) for call in status["pendingTool"]["toolCalls"]]
    assert shown == [("refund", {"order": 1}), ("refund", {"order": 2})]
    assert status["text"] == 'Approve refund({"order":1}) and refund({"order":2})?'
    await server.restart()
    assert (await server.agent(id), tools_run(mock)) == (status, [])
    await respond(server, id, {"approved": True, "reason": "Just this once"})
    [waiting] = [event for event in await all_events(server, id) if event["type"] == "waiting"]
    assert waiting["pendingTool"] == status["pendingTool"]
    assert tools_run(mock) == ["lookup", "refund", "refund"]
    assert len(results(mock.requests[1])) == 3
    assert "Just this once" in last_said(mock.requests[1])


@pytest.mark.parametrize(
    ("meaning", "sayings"),
    [
        (True, [True, "yes", " Yes, please! ", "OK, go ahead.", "approved"]),
        (False, [False, "n", "No thanks", "Reject it"]),
        (None, ["", "yes?", "yes no", "not approved", "no problem", "yesterday", None, ["yes"]]),
    ],
)
def test_only_plain_words_are_a_verdict(meaning, sayings):
    assert [plain_yes_or_no(said) for said in sayings] == [meaning] * len(sayings)


async def test_questions_are_put_in_order_and_no_is_only_an_answer(server, mock):
    questions = calls(("ask", {"question": "Tea?"}), ("ask", {"question": "Cake?"}))
    id, _ = await paused(server, mock, questions, "Cake it is")
    for question, answer in [("Tea?", "no"), ("Cake?", "yes")]:
        status = await server.agent(id)
        assert status["text"] == status["pendingTool"]["question"] == question
        await respond(server, id, {"result": answer})
    events = await all_events(server, id)
    assert [event["content"] for event in events if event["type"] == "waiting"] == ["Tea?", "Cake?"]
    assert results(mock.requests[1]) == [{"result": "no"}, {"result": "yes"}]


async def test_a_repeated_answer_does_not_settle_the_next_pause(server, mock):
    id, first = await paused(server, mock, calls(("refund", {})), calls(("refund", {})))
    key = {"Idempotency-Key": "answer-1"}
    await respond(server, id, {"result": "yes"}, headers=key)
    second = await server.agent(id)
    await server.restart()
    assert (await respond(server, id, {"result": "yes"}, headers=key)).status == 200
    stale = {"approved": True, "pauseId": first["pendingTool"]["pauseId"]}
    assert (await respond(server, id, stale)).status == 409
    assert await server.agent(id) == second != first
    assert tools_run(mock) == ["refund"]


async def test_an_answer_that_cannot_be_used_is_refused_and_the_pause_stays(server, mock):
    id, status = await paused(server, mock, ROUND, "Done")
    for answer, code, cause in [
        ({"approved": True, "pauseId": "unknown"}, 404, "unknown"),
        ({}, 400, "empty"),
        ({"approved": "perhaps"}, 400, "approved"),
        ({"result": "x" * LIMITS.tool_result_bytes}, 400, str(LIMITS.tool_result_bytes)),
    ]:
        reply = await respond(server, id, answer)
        assert (reply.status, cause in reply.body["message"]) == (code, True)
    misspelt = await server.send("POST", f"/tasks/{id}/helper_aproval/COMPLETED", {"approved": 1})
    assert (misspelt.status, "helper_approval_human__1" in misspelt.body["message"]) == (404, True)
    assert await server.agent(id) == status
    await respond(server, id, {"approved": True})
    await ended(server, id)
    assert (await respond(server, id, {"approved": True})).status == 409

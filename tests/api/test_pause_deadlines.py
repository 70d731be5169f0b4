import pytest

from tests.support.agents import config, ended, http, human, results, run, start
from tests.support.mock import calls
from tests.support.pauses import answer, due, next_pause, pauses_of


async def test_each_call_gets_its_own_default_and_none_is_approved_early(server, mock):
    names = ["approved", "rejected", "not_yet_due", "no_deadline"]
    mock.script(calls(*((name, {}) for name in names)), "Done")
    agent = config(
        due(http(mock, "approved", gated=True), default=True),
        due(http(mock, "rejected", gated=True), default=False),
        due(http(mock, "not_yet_due", gated=True), 3600, default=True),
        http(mock, "no_deadline", gated=True),
    )
    status = await run(server, agent)
    assert status["output"]["result"] == "Done"
    assert [call["name"] for call in mock.tool_calls] == ["approved"]
    assert all("Nobody answered in time" in str(told) for told in results(mock.requests[1])[1:])


async def test_a_question_gets_its_default_from_metadata_or_else_an_error(server, mock):
    mock.script(calls(("size", {"question": "Size?"}), ("hue", {"question": "Hue?"})), "Done")
    size = {"pauseDeadline": {"seconds": 1, "default": "medium"}}
    extras = {"pauseDeadline": {"seconds": 1}, "tools": {"size": size}}
    await run(server, config(human("size"), human("hue"), metadata={"tenuto": extras}))
    size, hue = results(mock.requests[1])
    assert size == {"response": "medium"}
    assert "Timed out after 1 s" in hue["error"]


async def test_an_approval_with_no_default_ends_the_run_as_rejected(server, mock):
    mock.script(calls(("pay", {})))
    id = await start(server, config(http(mock, "pay", gated=True), pauseDeadline={"seconds": 1}))
    assert (await ended(server, id))["output"]["finishReason"] == "rejected"
    assert not mock.tool_calls and not await pauses_of(server, id)


async def test_an_answer_in_time_beats_the_default(server, mock):
    mock.script(calls(("ask", {"question": "Size?"})), "Done")
    id = await start(server, config(due(human(), 60, default="medium")))
    pause = await next_pause(server, id)
    assert pause["deadline"] > server.app.engine.store.now()
    await answer(server, pause, response="large")
    await ended(server, id)
    assert results(mock.requests[1]) == [{"response": "large"}]


async def test_a_late_answer_is_refused_though_the_timer_has_yet_to_ring(server, mock, monkeypatch):
    mock.script(calls(("pay", {})), "Not paid")
    id = await start(server, config(due(http(mock, "pay", gated=True), 60, default=False)))
    pause = await next_pause(server, id)
    monkeypatch.setattr(type(server.app.engine.store), "now", lambda _: pause["deadline"])
    late = await answer(server, pause, verdicts={pause["calls"][0]["id"]: {"approved": True}})
    assert late.status == 409 and not mock.tool_calls


@pytest.mark.parametrize(
    ("agent", "complaint"),
    [
        (config(pauseDeadline={"seconds": 5, "default": True}), "belongs on a tool"),
        (config(due({"name": "pay"})), "needs `approvalRequired`"),
        (config(due({"name": "pay", "approvalRequired": True}, default="no")), "true to approve"),
        (config(due(human() | {"timeoutSeconds": 3})), "not both"),
        (config(due(human(), 0)), "seconds"),
    ],
)
async def test_a_deadline_that_cannot_work_is_refused(server, agent, complaint):
    reply = await server.send("POST", "/agent/start", {"agentConfig": agent, "prompt": "Go"})
    assert reply.status == 400 and complaint in reply.body["message"]

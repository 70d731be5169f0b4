"""What the loop makes of a model's replies and failures."""

import pytest

from tests.support.agent_rules import Play, calls, fails, returns, says, signals
from tests.support.agents import config, worker

TYPED = {"outputType": {"schema": {"type": "object"}}}


@pytest.mark.parametrize(
    ("settings", "events", "finish_reason", "result"),
    [
        ({"maxTurns": 3}, [calls("a"), returns()] * 3, "MAX_TURNS", None),
        ({"maxTurns": 1} | TYPED, [says("Three")], "MAX_TURNS", None),
        ({}, [says("a", "LENGTH")] * 5, "LENGTH", "aaaaa"),
        ({}, [says("", "LENGTH")] * 3, "LENGTH", None),
    ],
)
def test_a_run_that_is_cut_short_says_so(settings, events, finish_reason, result):
    output = Play(config(worker("a"), **settings), *events).output
    assert (output["finishReason"], output["result"]) == (finish_reason, result)


@pytest.mark.parametrize(
    ("reply", "told"),
    [(says(""), "empty"), (says("", "LENGTH"), "cut off"), (says("a", "LENGTH"), "cut off")],
)
def test_the_model_is_told_what_was_wrong_with_its_reply(reply, told):
    assert told in Play(config(), reply, reply).said[-1]


def test_empty_replies_go_on_until_the_cap():
    assert Play(config(maxTurns=6), *[says("")] * 6).output["finishReason"] == "MAX_TURNS"


def test_an_answer_that_is_a_json_object_is_handed_on_as_one():
    output = Play(config(), says(answer := '```json\n{"n": 1}\n```')).output
    assert (output["result"], output["text"]) == ({"n": 1}, answer)


def test_an_answer_waits_for_the_required_tools():
    agent = config(worker("a"), worker("b"), requiredTools=["a", "b"])
    play = Play(agent, calls("a", ("b", "not json")), returns(), says("Early"))
    assert "have not been called: b\n" in play.said[-1]
    play.feed(calls("b"), returns(), says("Done"))
    assert play.output["result"] == "Done"


def test_a_required_tool_that_is_never_called_fails_the_run():
    execution = Play(config(worker("a"), requiredTools=["a"]), *[says("No")] * 3).run.execution
    assert execution.status == "FAILED" and "requiredTools" in execution.reason


def test_a_signal_during_the_review_of_an_answer_gets_a_turn():
    agent = config(callbacks=[{"position": "after_model", "taskName": "watch"}])
    play = Play(agent, says("Too soon"), signals("Wait"), returns(), says("Noted"), returns())
    assert (play.said, play.output["result"]) == (["Go", "Too soon", "Wait", "Noted"], "Noted")


def test_an_outage_fails_the_run_only_past_its_limit():
    play = Play(config(metadata={"tenuto": {"maxOutageSeconds": 1}}), fails("Down"))
    assert play.run.is_live
    play.feed(fails("Down"))
    assert play.run.execution.status == "FAILED"
    assert all(word in play.run.execution.reason for word in ("maxOutageSeconds", "Down"))

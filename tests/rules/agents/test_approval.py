"""Each form of answer to an approval, in a round of two gated calls and a free one."""

import json

import pytest

from tenuto.model.errors import ConflictError, InvalidError
from tenuto.model.records import AgentState, CallState, CallStatus, Control, Tools
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents import tool_arguments
from tests.support.agent_rules import Play, calls, ends, responds, returns, signals, stops
from tests.support.agents import config, worker

ROUND = calls(("refund", {"n": 1}), "lookup", ("refund", {"n": 2}))
IDS = ("call_1_0", "call_1_1", "call_1_2")
STARTED, DECLINED = CallState(CallStatus.STARTED), CallState(CallStatus.DECLINED)
YES, NO, EDIT = {"approved": True}, {"approved": False}, {"approved": True, "args": {"n": 5}}


def paused(**refund):
    return Play(config(worker("refund", approvalRequired=True, **refund), worker("lookup")), ROUND)


def verdicts(first, last):
    return {"verdicts": {IDS[0]: first, IDS[2]: last}}


@pytest.mark.parametrize(
    ("answer", "states", "amounts", "notes"),
    [
        (YES, [STARTED] * 3, [1, None, 2], []),
        ({"result": "Yes"}, [STARTED] * 3, [1, None, 2], []),
        (YES | {"reason": "Once"}, [STARTED] * 3, [1, None, 2], ["The reviewer added: Once"]),
        ({"result": "Only half"}, [DECLINED, STARTED, DECLINED], [None], []),
        (verdicts(NO, NO), [DECLINED, STARTED, DECLINED], [None], []),
        (
            verdicts(NO, YES | {"reason": "Once"}),
            [DECLINED, STARTED, STARTED],
            [None, 2],
            ["The reviewer of call_1_2 (refund) added: Once"],
        ),
        (
            verdicts(EDIT, YES | {"args": {"n": 2}}),
            [CallState(CallStatus.STARTED, {"n": 5}), STARTED, STARTED],
            [5, None, 2],
            ['The reviewer of call_1_0 (refund) changed its arguments to {"n":5}'],
        ),
    ],
)
def test_an_answer_decides_each_call(answer, states, amounts, notes):
    play = paused()
    assert play.waits_for == ["helper_approval_human"]
    play.feed(responds(**answer))
    phase = Tools(dict(zip(IDS, states, strict=True)))
    assert play.run.state == AgentState(phase, "unknown_outcome", 1, control=Control(notes=notes))
    assert [tool_arguments(task).get("n") for task in play.run.unfinished.values()] == amounts


def test_other_text_reaches_the_model_as_feedback():
    play = paused()
    play.feed(responds(result="Yes, but only half"), returns())
    feedback = [json.loads(result).get("feedback") for result in play.said[2:]]
    assert feedback == ["Yes, but only half", None, "Yes, but only half"]


@pytest.mark.parametrize(
    ("event", "finish_reason", "rejection"),
    [
        (responds(approved=False, reason="Too much"), "rejected", "Too much"),
        (responds(result="No."), "rejected", "Rejected by a reviewer"),
        (ends(TaskStatus.TIMED_OUT, reason="Too late"), "rejected", "Too late"),
        (stops, "STOPPED", None),
    ],
)
def test_a_plain_no_or_a_stop_ends_the_run_with_nothing_run(event, finish_reason, rejection):
    play = paused()
    play.feed(signals("Hi"), event)
    ending = {"finishReason": finish_reason, "rejectionReason": rejection}
    assert play.output == {"result": None, "context": {}, "unseenSignals": ["Hi"]} | ending
    assert [task.status for task in play.run.tasks.values()][2:] == [TaskStatus.SKIPPED] * 3


def test_edited_arguments_meet_the_guardrails_and_need_no_second_approval():
    play = paused(guardrails=[{"name": "limit", "position": "input"}])
    play.feed(returns(passed=True), returns(passed=True), responds(**verdicts(EDIT, NO)))
    [check] = play.run.unfinished.values()
    assert (check.name, json.loads(check.input["content"])) == ("limit", {"n": 5})
    play.feed(returns(passed=True))
    assert play.waits_for == ["refund", "lookup"]


@pytest.mark.parametrize(
    "answer",
    [
        {},
        {"approved": "perhaps"},
        {"verdicts": {IDS[0]: YES}},
        {"verdicts": dict.fromkeys(IDS, YES)},
        verdicts(YES, YES) | NO,
        verdicts(EDIT | NO, YES),
    ],
)
def test_an_answer_that_cannot_be_used_changes_nothing(answer):
    play = paused()
    before = play.stored()
    with pytest.raises((ConflictError, InvalidError)):
        play.feed(responds(**answer))
    assert play.stored() == before

"""A run can be put back to the start of a turn, and each model task says which model it asked."""

import pytest

from tenuto.model.errors import ConflictError
from tenuto.model.tasks import LLM_CHAT_COMPLETE
from tenuto.rules.agents.core.checkpoints import rows_at_turn
from tests.support.agent_rules import Play, calls, fails, responds, returns, says
from tests.support.agents import config, worker
from tests.support.teams import child

TOKENS = {"prompt_tokens": 10, "completion_tokens": 5}
LONE = config(
    worker("work"), worker("pay", approvalRequired=True), outputType={"schema": {"type": "array"}}
)
LONE_TURNS = [
    [calls("work", **TOKENS), returns(_state_updates={"n": 1})],
    [calls("pay", "nothing", **TOKENS), responds(approved=True, reason="Once"), returns()],
    [says("Not a list", estimated=True, **TOKENS)],
    [calls("work"), returns(_state_updates={"n": True})],
    [says("[1, ", "LENGTH", **TOKENS)],
    [says("2]", **TOKENS)],
]
TEAM = {"agents": [child("ann"), child("bob")]}
TEAM_TURNS = [[returns(result="One", context={"n": 1})], [returns(result="Two")]]
ROUTED = config(strategy="router", router={"taskName": "route"}, **TEAM)
ROUTED_TURNS = [[returns(selected_agent="ann"), returns(result="One")], [says("Summed up")]]


def whole(play):
    run = play.run
    return run.execution, run.messages, run.tasks, run.pauses


@pytest.mark.parametrize(
    ("agent", "turns"),
    [
        (LONE, LONE_TURNS),
        (config(strategy="sequential", **TEAM), TEAM_TURNS),
        (ROUTED | {"maxTurns": 1}, ROUTED_TURNS),
    ],
)
def test_a_run_played_on_from_any_turn_is_the_same_run(agent, turns):
    original = Play(agent, *(event for turn in turns for event in turn))
    assert (original.run.is_live, original.run.state.turn) == (False, len(turns))
    for at in range(len(turns)):
        then = Play(agent, *(event for turn in turns[:at] for event in turn))
        again = Play(agent, rows=rows_at_turn(original.run, at + 1))
        assert whole(again) == whole(then)
        again.feed(*(event for turn in turns[at:] for event in turn))
        assert whole(again) == whole(original)


def test_a_turn_that_never_began_is_refused():
    with pytest.raises(ConflictError, match="turn 2"):
        rows_at_turn(Play(LONE).run, 2)


JUDGED = config(guardrails=[{"name": "g", "guardrailType": "llm", "model": "openai/judge"}])


@pytest.mark.parametrize(
    ("agent", "events", "models"),
    [
        (JUDGED, [fails("Down"), says("Hi"), fails("Down")], ["test", "test", "judge", "judge"]),
        (ROUTED, [returns(selected_agent="DONE")], ["test"]),
    ],
)
def test_each_model_task_records_its_model(agent, events, models):
    tasks = Play(agent, *events).run.tasks.values()
    recorded = [task.model for task in tasks if task.type == LLM_CHAT_COMPLETE]
    assert recorded == [f"openai/{model}" for model in models]

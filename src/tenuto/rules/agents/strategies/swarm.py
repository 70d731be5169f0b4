"""`swarm`: the parent speaks first, and each speaker may pass the conversation to another.

A transfer that the speaker made wins, and otherwise the first handoff rule to match. With neither,
the swarm gives its answer.
"""

from functools import partial
from itertools import takewhile

from tenuto.model.errors import InvalidError
from tenuto.model.records import Synthesis, TaskRecord
from tenuto.model.teams import HandoffRule
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.teams import handoff_check_worker, may_pass
from tenuto.rules.agents.core.children import transcript
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Goto, Result, Step
from tenuto.rules.agents.strategies.base import Strategy, member_ref, start_member, when_replied
from tenuto.rules.agents.tool_types.agent_tool import reply_of
from tenuto.rules.agents.tool_types.transfer import TRANSFER_TO
from tenuto.rules.agents.turn.helper_tasks import ask_worker, when_answered


def _begin(run: AgentRun) -> None:
    name = list(run.agent.members)[run.carryover.member]
    ref = f"{member_ref(run, 'agent', name)}__{run.state.turn}"
    start_member(run, SWARM_TURN.name, ref, name, transcript(run))


def _replied(run: AgentRun, task: TaskRecord) -> Result:
    if (target := task.output.get(TRANSFER_TO)) in _peers(run, task.name):
        return _pass_to(run, target)
    conditions, mentioned = _rules_to_try(run, task)
    if not conditions:
        return _pass_to(run, mentioned)
    worker = handoff_check_worker(run.agent.config)
    given = {
        "result": reply_of(task),
        "active_agent": str(run.carryover.member),
        "conversation": transcript(run),
    }
    ask_worker(run, HANDOFF_CHECK.name, worker, f"{worker}__{run.state.turn}", given)
    return None


def _checked(run: AgentRun, task: TaskRecord) -> Result:
    """The SDK has one worker for all of a swarm's conditions. It names a member by index."""
    conditions, mentioned = _rules_to_try(run, run.member_turns()[-1])
    by_index = {str(index): name for index, name in enumerate(run.agent.members)}
    chosen = by_index.get(str(task.output.get("active_agent")))
    holds = task.output.get("handoff") and chosen in conditions
    return _pass_to(run, chosen if holds else mentioned)


def _peers(run: AgentRun, speaker: str) -> list[str]:
    return [name for name in run.agent.members if may_pass(run.agent.config, speaker, name)]


def _rules_to_try(run: AgentRun, turn: TaskRecord) -> tuple[list[str], str | None]:
    """The targets of the conditions before the first mention to match, and that mention's."""
    peers, reply = _peers(run, turn.name), reply_of(turn).lower()

    def is_mentioned(rule: HandoffRule) -> bool:
        return rule.type == "on_text_mention" and rule.text.lower() in reply

    rules = [rule for rule in run.agent.config.handoffs if rule.target in peers]
    earlier = takewhile(lambda rule: not is_mentioned(rule), rules)
    conditions = [rule.target for rule in earlier if rule.type == "on_condition"]
    return conditions, next((rule.target for rule in rules if is_mentioned(rule)), None)


def _pass_to(run: AgentRun, target: str | None) -> Result:
    if target is None:
        return Goto(Synthesis())
    run.carryover.member = list(run.agent.members).index(target)
    return None


def _check_config(agent: Agent) -> None:
    config = agent.config
    for index, rule in enumerate(config.handoffs):
        _check_member(agent, f"handoffs[{index}].target", rule.target)
        if rule.type == "on_text_mention" and not rule.text:
            raise InvalidError(f"`handoffs[{index}]` needs a `text`")
        if rule.type == "on_tool_result" and not rule.tool_name:
            raise InvalidError(f"`handoffs[{index}]` needs a `toolName`")
    for speaker, targets in config.allowed_transitions.items():
        for name in (speaker, *targets):
            _check_member(agent, "allowedTransitions", name)


def _check_member(agent: Agent, setting: str, name: str) -> None:
    if name not in agent.members:
        raise InvalidError(
            f"`{setting}` names '{name}', who is not in the swarm: use {', '.join(agent.members)}"
        )


SWARM_TURN = Step("swarm_turn", _begin, partial(when_replied, then=_replied))
HANDOFF_CHECK = Step("handoff_check", ended=partial(when_answered, then=_checked))
SWARM = Strategy(
    (SWARM_TURN, HANDOFF_CHECK),
    settings=("tools", "handoffs", "allowedTransitions"),
    needs_model=lambda _: True,
    check=_check_config,
    synthesizes=True,
)

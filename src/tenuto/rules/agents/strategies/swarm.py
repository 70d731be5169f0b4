"""`swarm`: the parent speaks first, and each speaker may pass the conversation to another.

A transfer that the speaker made wins, and otherwise the first handoff rule to match. With neither,
the swarm sums up.
"""

from itertools import takewhile

from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.teams import HandoffRule
from tenuto.rules.agents.agenda import Duty, do_next, replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.members import member_ref, start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.summing_up import SUMMING_UP, out_of_turns
from tenuto.rules.agents.strategies.transcript import transcript
from tenuto.rules.agents.teams.swarm_config import handoff_check_worker, may_pass
from tenuto.rules.agents.teams.yielding import TRANSFER_TO


def _begin(run: AgentRun) -> None:
    if run.progress.stopping:
        replan(run)
        return
    name = list(run.agent.members)[run.progress.stage]
    ref = f"{member_ref(run, 'agent', name)}__{run.progress.turn}"
    start_member(run, TURN.name, ref, name, transcript(run))


def _member_ended(run: AgentRun, task: TaskRecord) -> None:
    if not take_reply(run, task):
        return
    if (target := task.output.get(TRANSFER_TO)) in _peers(run, task.name):
        _pass_to(run, target)
        return
    conditions, mentioned = _rules_to_try(run, task)
    if not conditions:
        _pass_to(run, mentioned)
        return
    worker = handoff_check_worker(run.agent.config)
    given = {
        "result": reply_of(task),
        "active_agent": str(run.progress.stage),
        "conversation": transcript(run),
    }
    ask_worker(run, CHECK.name, worker, f"{worker}__{run.progress.turn}", given)


def _checked(run: AgentRun, task: TaskRecord) -> None:
    """The SDK has one worker for all of a swarm's conditions. It names a member by place."""
    if (answer := answer_of(run, task)) is None:
        return
    conditions, mentioned = _rules_to_try(run, run.member_turns()[-1])
    by_place = {str(place): name for place, name in enumerate(run.agent.members)}
    chosen = by_place.get(str(answer.get("active_agent")))
    _pass_to(run, chosen if answer.get("handoff") and chosen in conditions else mentioned)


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


def _pass_to(run: AgentRun, target: str | None) -> None:
    if target is None:
        do_next(run, SUMMING_UP.name)
    else:
        run.progress.stage = list(run.agent.members).index(target)
        run.changes.execution = True


def _check_config(agent: Agent) -> None:
    config = agent.config
    for place, rule in enumerate(config.handoffs):
        _check_member(agent, f"handoffs[{place}].target", rule.target)
        if rule.type == "on_text_mention" and not rule.text:
            raise InvalidError(f"`handoffs[{place}]` needs a `text`")
        if rule.type == "on_tool_result" and not rule.tool_name:
            raise InvalidError(f"`handoffs[{place}]` needs a `toolName`")
    for speaker, targets in config.allowed_transitions.items():
        for name in (speaker, *targets):
            _check_member(agent, "allowedTransitions", name)


def _check_member(agent: Agent, setting: str, name: str) -> None:
    if name not in agent.members:
        raise InvalidError(
            f"`{setting}` names '{name}', who is not in the swarm: use {', '.join(agent.members)}"
        )


TURN = Duty("swarm_turn", _begin, _member_ended)
CHECK = Duty("handoff_check", lambda _: None, _checked)
STRATEGY = Strategy(
    TURN,
    (CHECK, SUMMING_UP),
    out_of_turns,
    settings=("tools", "handoffs", "allowedTransitions"),
    needs_model=lambda _: True,
    check=_check_config,
    transcript=transcript,
)

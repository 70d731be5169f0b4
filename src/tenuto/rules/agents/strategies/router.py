"""`router`: each turn a chooser names a member, who gets the transcript, or says that all is done.

The chooser is a child run, or else one of the SDK's workers.
"""

import re

from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.teams import Member
from tenuto.rules.agents.agenda import Duty, do_next, replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.members import member_ref, start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.summing_up import SUMMING_UP, out_of_turns
from tenuto.rules.agents.strategies.transcript import paragraphs, transcript
from tenuto.rules.agents.teams.chooser import chooser_name, router_worker

DONE = "DONE"

_DESCRIBED_CHARS = 500
_QUESTION = (
    f"Which agent should act next? Reply with its name alone, or with {DONE} "
    "once every part of the request has been answered."
)


def _choose(run: AgentRun) -> None:
    config, turn = run.agent.config, run.progress.turn
    if run.progress.stopping:
        replan(run)
    elif worker := router_worker(config):
        ask_worker(run, FUNCTION.name, worker, f"{worker}__{turn}", {"prompt": transcript(run)})
    else:
        roster = "\n".join(map(_line, run.agent.members.values()))
        prompt = paragraphs(f"The agents:\n{roster}", transcript(run), _QUESTION)
        name = chooser_name(config)
        start_member(run, CHOOSE.name, f"{name}__{turn}", name, prompt)


def _line(member: Member) -> str:
    about = member.description or member.instructions
    about = " ".join(about.split())[:_DESCRIBED_CHARS] if isinstance(about, str) else ""
    return f"- {member.name}: {about}" if about else f"- {member.name}"


def _chooser_answered(run: AgentRun, task: TaskRecord) -> None:
    if take_reply(run, task):
        _hand_to(run, _named_in(reply_of(task), run.agent))


def _function_answered(run: AgentRun, task: TaskRecord) -> None:
    """Few functions ever say DONE, so naming the member who has just replied ends the work too."""
    if (answer := answer_of(run, task)) is not None:
        name = _named_in(str(answer.get("selected_agent", DONE)), run.agent)
        just_replied = [t.name for t in run.member_turns() if t.iteration == task.iteration - 1]
        _hand_to(run, None if name in just_replied else name)


def _named_in(answer: str, agent: Agent) -> str | None:
    """The one member that an answer names. None for DONE, and for an answer that is unclear."""
    if answer.strip() in agent.members:
        return answer.strip()
    named = [
        name
        for name in (*agent.members, DONE)
        if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", answer, re.IGNORECASE)
    ]
    return named[0] if len(named) == 1 and named != [DONE] else None


def _hand_to(run: AgentRun, name: str | None) -> None:
    if name is None or run.progress.stopping:
        do_next(run, SUMMING_UP.name)
    else:
        ref = f"{member_ref(run, 'handoff', name)}__{run.progress.turn}"
        start_member(run, CHOSEN.name, ref, name, transcript(run))


def _member_ended(run: AgentRun, task: TaskRecord) -> None:
    take_reply(run, task)


def check_names(agent: Agent) -> None:
    for name in agent.members:
        if name.upper() == DONE:
            raise InvalidError(f"No member can be named '{name}': that word ends the team's work")


def _check(agent: Agent) -> None:
    if not agent.config.router:
        raise InvalidError("The `strategy` 'router' needs a `router`: an agent, or a `taskName`")
    check_names(agent)


def _has_chooser(agent: Agent) -> bool:
    return not agent.transfers


CHOOSE = Duty("choose", _choose, _chooser_answered, _has_chooser)
FUNCTION = Duty("router_function", lambda _: None, _function_answered)
CHOSEN = Duty("chosen", lambda _: None, _member_ended)
STRATEGY = Strategy(
    CHOOSE,
    (FUNCTION, CHOSEN, SUMMING_UP),
    out_of_turns,
    settings=("router",),
    needs_model=lambda agent: agent.config.synthesize,
    check=_check,
)

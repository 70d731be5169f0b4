"""`router`: each turn a router names a member, who gets the transcript, or says that all is done.

The router is a child run, or else one of the SDK's workers.
"""

import re
from functools import partial

from tenuto.model.errors import InvalidError
from tenuto.model.records import Synthesis, TaskRecord
from tenuto.model.teams import Member
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.teams import router_name, router_worker
from tenuto.rules.agents.core.children import paragraphs, transcript
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Goto, Result, Step
from tenuto.rules.agents.strategies.base import Strategy, member_ref, start_member, when_replied
from tenuto.rules.agents.tool_types.agent_tool import reply_of
from tenuto.rules.agents.turn.helper_tasks import ask_worker, when_answered

DONE = "DONE"

_DESCRIBED_CHARS = 500
_QUESTION = (
    f"Which agent should act next? Reply with its name alone, or with {DONE} "
    "once every part of the request has been answered."
)


def _route(run: AgentRun) -> None:
    config, turn = run.agent.config, run.state.turn
    if worker := router_worker(config):
        ask_worker(run, FUNCTION.name, worker, f"{worker}__{turn}", {"prompt": transcript(run)})
    else:
        members = "\n".join(map(_line, run.agent.members.values()))
        prompt = paragraphs(f"The agents:\n{members}", transcript(run), _QUESTION)
        name = router_name(config)
        start_member(run, ROUTE.name, f"{name}__{turn}", name, prompt)


def _line(member: Member) -> str:
    about = member.description or member.instructions
    about = " ".join(about.split())[:_DESCRIBED_CHARS] if isinstance(about, str) else ""
    return f"- {member.name}: {about}" if about else f"- {member.name}"


def _router_replied(run: AgentRun, task: TaskRecord) -> Result:
    return _route_to(run, _named_in(reply_of(task), run.agent))


def _function_answered(run: AgentRun, task: TaskRecord) -> Result:
    """Few functions ever say DONE, so naming the member who has just replied ends the work too."""
    name = _named_in(str(task.output.get("selected_agent", DONE)), run.agent)
    just_replied = [t.name for t in run.member_turns() if t.iteration == task.iteration - 1]
    return _route_to(run, None if name in just_replied else name)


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


def _route_to(run: AgentRun, name: str | None) -> Result:
    if name is None or run.stopping:
        return Goto(Synthesis())
    ref = f"{member_ref(run, 'handoff', name)}__{run.state.turn}"
    start_member(run, MEMBER.name, ref, name, transcript(run))
    return None


def check_names(agent: Agent) -> None:
    for name in agent.members:
        if name.upper() == DONE:
            raise InvalidError(f"No member can be named '{name}': that word ends the team's work")


def _check(agent: Agent) -> None:
    if not agent.config.router:
        raise InvalidError("The `strategy` 'router' needs a `router`: an agent, or a `taskName`")
    check_names(agent)


ROUTE = Step("route", _route, partial(when_replied, then=_router_replied))
FUNCTION = Step("router_function", ended=partial(when_answered, then=_function_answered))
MEMBER = Step("routed_member", ended=when_replied)
ROUTER = Strategy(
    (ROUTE, FUNCTION, MEMBER), ("router",), lambda a: a.config.synthesize, _check, synthesizes=True
)

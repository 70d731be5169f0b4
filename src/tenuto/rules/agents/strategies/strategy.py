"""What a strategy must say about itself.

A strategy takes the place of the model call in each of a run's turns. All else about a run stays:
guardrails, callbacks, stop conditions, stop and signal. A turn may plan further duties with
`do_next`, and may end the run with `propose`. Otherwise another turn follows, as one also does
when the proposed answer is sent back.
"""

from collections.abc import Callable
from typing import NamedTuple

from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.ending.outcome import MAX_TURNS, conclude
from tenuto.rules.agents.run import AgentRun


def give_up(run: AgentRun) -> None:
    conclude(run, MAX_TURNS)


class Strategy(NamedTuple):
    turn: Duty  # an agent that has not `wanted` it keeps its own model call and tools
    duties: tuple[Duty, ...] = ()  # the others that it plans, or that its tasks name
    out_of_turns: Callable[[AgentRun], None] = give_up
    settings: tuple[str, ...] = ()  # those of `TEAM_SETTINGS` that it acts on
    needs_model: Callable[[Agent], object] = lambda _: False
    check: Callable[[Agent], None] = lambda _: None  # raises InvalidError
    # Where there is one, stop conditions judge it, and it is the answer of a run that they end.
    transcript: Callable[[AgentRun], str] | None = None


TEAM_SETTINGS = ("tools", "router", "handoffs", "allowedTransitions")

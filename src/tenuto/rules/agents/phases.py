"""The duties of each phase, in order. An agent has only those that its config asks for."""

from tenuto.rules.agents import model_turn, outcome, tools
from tenuto.rules.agents.agenda import Duty, Phase
from tenuto.rules.agents.agent import Agent

PHASES: dict[str, tuple[Duty, ...]] = {
    Phase.OPENING: (
    ),
    Phase.ASKING: (
        model_turn.DUTY,
    ),
    Phase.CALLING: (
        tools.DUTY,
    ),
    Phase.ANSWERING: (
    ),
    Phase.CLOSING: (
        outcome.DUTY,
    ),
}  # fmt: skip

DUTIES = {duty.name: duty for duties in PHASES.values() for duty in duties}


def duties_in(phase: str, agent: Agent) -> list[str]:
    if phase not in agent.duties:
        agent.duties[phase] = [duty.name for duty in PHASES[phase] if duty.wanted(agent)]
    return agent.duties[phase]

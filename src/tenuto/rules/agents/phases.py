"""The duties of each phase, in order. An agent has only those that its config asks for."""

from tenuto.rules.agents import (
    answer_checks,
    briefing,
    discovery,
    model_turn,
    outcome,
    signals,
    tools,
)
from tenuto.rules.agents.agenda import Duty, Phase
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.guardrails import duties as guardrails

PHASES: dict[str, tuple[Duty, ...]] = {
    Phase.OPENING: (
        guardrails.ON_PROMPT,
        discovery.LISTING,
        discovery.PICKING,
        discovery.OFFERING,
        briefing.INSTRUCTIONS,
        briefing.PREFILL,
    ),
    Phase.ASKING: (
        model_turn.DUTY,
    ),
    Phase.CALLING: (
        guardrails.ON_ARGUMENTS,
        tools.DUTY,
        guardrails.ON_RESULTS,
    ),
    Phase.ANSWERING: (
        guardrails.ON_ANSWER,
        answer_checks.OUTPUT_TYPE,
        answer_checks.REQUIRED_TOOLS,
        signals.DUTY,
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

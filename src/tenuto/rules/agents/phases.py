"""The duties of each phase, in order. An agent has only those that its config asks for."""

from tenuto.rules.agents import budgets, callbacks, model_turn
from tenuto.rules.agents.agenda import Duty, Phase
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import discovery, tools, unknown_outcomes
from tenuto.rules.agents.conversation import briefing
from tenuto.rules.agents.ending import answer_checks, outcome, stop_conditions
from tenuto.rules.agents.guardrails import duties as guardrails
from tenuto.rules.agents.steering import signals
from tenuto.rules.agents.strategies import handoff
from tenuto.rules.agents.strategies.table import STRATEGIES
from tenuto.rules.agents.teams import yielding

PHASES: dict[str, tuple[Duty, ...]] = {
    Phase.OPENING: (
        callbacks.BEFORE_AGENT,
        guardrails.ON_PROMPT,
        discovery.LISTING,
        discovery.PICKING,
        discovery.OFFERING,
        briefing.PLACEHOLDERS,
        briefing.INSTRUCTIONS,
        briefing.PREFILL,
    ),
    Phase.ASKING: (
        callbacks.BEFORE_MODEL,
        model_turn.DUTY,
        callbacks.AFTER_MODEL,  # reached when the reply was empty or cut off
    ),
    Phase.CALLING: (
        callbacks.AFTER_MODEL,
        handoff.TRANSFER,
        callbacks.BEFORE_TOOL,
        guardrails.ON_ARGUMENTS,
        tools.DUTY,
        guardrails.ON_RESULTS,
        callbacks.AFTER_TOOL,
        yielding.DUTY,
    ),
    Phase.ANSWERING: (
        callbacks.AFTER_MODEL,
        guardrails.ON_ANSWER,
        answer_checks.OUTPUT_TYPE,
        answer_checks.REQUIRED_TOOLS,
        signals.DUTY,
        stop_conditions.TERMINATION_AT_ANSWER,
    ),
    Phase.CONTINUING: (
        stop_conditions.STOP_WHEN,
        stop_conditions.TERMINATION,
    ),
    Phase.CLOSING: (
        callbacks.AFTER_AGENT,
        handoff.ATTRIBUTION,
        outcome.DUTY,
    ),
}  # fmt: skip

DUTIES = {duty.name: duty for duties in PHASES.values() for duty in duties}
DUTIES[unknown_outcomes.DUTY.name] = unknown_outcomes.DUTY
DUTIES[budgets.TOP_UP.name] = budgets.TOP_UP
DUTIES[yielding.NAME_TARGET.name] = yielding.NAME_TARGET
DUTIES |= {duty.name: duty for each in STRATEGIES.values() for duty in (each.turn, *each.duties)}


def duties_in(phase: str, agent: Agent) -> list[str]:
    if phase not in agent.duties:
        duties = [_turn_of(agent) if duty is model_turn.DUTY else duty for duty in PHASES[phase]]
        agent.duties[phase] = [duty.name for duty in duties if duty.wanted(agent)]
    return agent.duties[phase]


def _turn_of(agent: Agent) -> Duty:
    strategy = STRATEGIES.get(agent.strategy)
    return strategy.turn if strategy and strategy.turn.wanted(agent) else model_turn.DUTY

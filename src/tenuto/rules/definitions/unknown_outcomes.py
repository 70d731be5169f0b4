"""Checks on `onUnknownOutcome`. A guard that guards nothing is refused."""

from tenuto.model.errors import InvalidError
from tenuto.rules.agents.agent import TYPES_WITH_EFFECTS, Agent


def check_unknown_outcomes(agent: Agent) -> None:
    for name in agent.extras.tools:
        if name not in agent.tools:
            raise InvalidError(f"metadata.tenuto.tools: the agent declares no tool '{name}'")
    for tool in agent.config.tools:
        is_guarded = agent.on_unknown_outcome(tool.name) != "retry"
        if is_guarded and tool.tool_type not in TYPES_WITH_EFFECTS:
            types = ", ".join(TYPES_WITH_EFFECTS)
            raise InvalidError(f"Tool '{tool.name}': `onUnknownOutcome` is for {types} tools")

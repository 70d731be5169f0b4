"""Checks on `onUnknownOutcome`. A guard that guards nothing is refused."""

from tenuto.model.errors import InvalidError
from tenuto.rules.agents import TOOL_TYPES, Agent


def check_unknown_outcomes(agent: Agent) -> None:
    for name in agent.extras.tools:
        if name not in agent.tools:
            raise InvalidError(f"metadata.tenuto.tools: the agent declares no tool '{name}'")
    for tool in agent.config.tools:
        is_guarded = agent.on_unknown_outcome(tool.name) != "retry"
        if is_guarded and not agent.tool_types[tool.name].has_effects:
            types = ", ".join(name for name, each in TOOL_TYPES.items() if each.has_effects)
            raise InvalidError(f"Tool '{tool.name}': `onUnknownOutcome` is for {types} tools")

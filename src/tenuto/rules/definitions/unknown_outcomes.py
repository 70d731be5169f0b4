"""Checks on `onUnknownOutcome`. A guard that guards nothing is refused."""

from tenuto.model.discovery import SOURCE_TYPES
from tenuto.model.errors import InvalidError
from tenuto.rules.agents.agent import Agent

_WITH_EFFECTS = ("worker", "cli", "http", *SOURCE_TYPES)


def check_unknown_outcomes(agent: Agent) -> None:
    for name in agent.extras.tools:
        if name not in agent.tools:
            raise InvalidError(f"metadata.tenuto.tools: the agent declares no tool '{name}'")
    for tool in agent.config.tools:
        if agent.on_unknown_outcome(tool.name) != "retry" and tool.tool_type not in _WITH_EFFECTS:
            raise InvalidError(
                f"Tool '{tool.name}': `onUnknownOutcome` is for {', '.join(_WITH_EFFECTS)} tools"
            )

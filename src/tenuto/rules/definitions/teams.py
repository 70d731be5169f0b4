"""Checks on the config of a team."""

from tenuto.model.errors import InvalidError
from tenuto.model.graphs import GRAPH
from tenuto.model.passthrough import PASSTHROUGH
from tenuto.model.plans import PLAN_EXECUTE, PLAN_STEPS
from tenuto.rules.agents import STRATEGIES, TEAM_SETTINGS, Agent, unused_in_router

_MODEL_SETTINGS = (
    "instructions", "enablePlanning", "maxTokens", "temperature", "reasoningEffort",
    "thinkingConfig",
)  # fmt: skip

_PLAN_SETTINGS = ("planner", "plannerContext", "planSource", "fallback", "fallbackMaxTurns")

# The server gives these to the configs that it writes, for another framework's agent or for a plan.
_INTERNAL_STRATEGIES = (GRAPH, PASSTHROUGH, PLAN_STEPS)


def check_team(agent: Agent) -> list[str]:
    """The settings that the agent's strategy, or its lack of one, has no use for."""
    named = agent.config.strategy
    if (agent.strategy or named != "handoff") and named not in STRATEGIES:
        offered = ", ".join(name for name in STRATEGIES if name not in _INTERNAL_STRATEGIES)
        raise InvalidError(f"The `strategy` {named!r} is not supported: use {offered}")
    misplaced = [name for name in _PLAN_SETTINGS if agent.source.get(name)]
    if misplaced and named != PLAN_EXECUTE:
        raise InvalidError(f"`{misplaced[0]}` needs the `strategy` '{PLAN_EXECUTE}'")
    if not agent.strategy:
        if named != "handoff":
            raise InvalidError(f"The `strategy` {named!r} needs `agents`")
        if agent.config.external:
            raise InvalidError("An `external` agent has no model, and can only be another's child")
        return _unused(agent, ("tools",))
    strategy = STRATEGIES[agent.strategy]
    strategy.check(agent)
    gated = [member for member in agent.members.values() if member.gate]
    for member in gated:
        if member.gate and bool(member.gate.text) == bool(member.gate.task_name):
            raise InvalidError(f"The `gate` of '{member.name}' needs either `text` or `taskName`")
    idle_gates = [] if agent.strategy == "sequential" else [f"{m.name}.gate" for m in gated]
    for_model = [] if needs_model(agent) else [s for s in _MODEL_SETTINGS if agent.source.get(s)]
    # A plan's steps call the model, though the agent itself does not.
    if agent.fallback_models and not needs_model(agent) and named not in (PLAN_EXECUTE, PLAN_STEPS):
        for_model.append("fallbackModels")
    return (
        _unused(agent, strategy.settings) + unused_in_router(agent.config) + idle_gates + for_model
    )


def unused_outside_a_team(agent: Agent) -> list[str]:
    """A swarm's parent is one of its own members, and is introduced with them."""
    for_a_team = ("gate",) if agent.strategy == "swarm" else ("gate", "introduction")
    return [name for name in for_a_team if agent.source.get(name)]


def idle_handoffs(agent: Agent) -> list[str]:
    """A member that is a team, or is run by its deployed name, cannot hand off after a tool."""
    if agent.strategy != "swarm":
        return []
    configs = [child.config for child in agent.children.values() if child.config]
    members = [m for m in map(Agent, configs) if not (m.config.agents or m.config.planner)]
    if any(member.sources for member in members):  # a run finds out their names
        return []
    names = {name for member in members for name in member.tools}
    return [
        f"handoffs[{index}] has no effect: no member has the tool '{rule.tool_name}'"
        for index, rule in enumerate(agent.config.handoffs)
        if rule.type == "on_tool_result" and rule.tool_name not in names
    ]


def needs_model(agent: Agent) -> bool:
    return not agent.turn_strategy or bool(STRATEGIES[agent.strategy].needs_model(agent))


def _unused(agent: Agent, used: tuple[str, ...]) -> list[str]:
    extras = agent.extras
    by_strategy = {
        "handoff": extras.direct_handoff and "directHandoff",
        "sequential": extras.passes > 1 and "passes",
        "parallel": extras.shared_context and "sharedContext",
    }
    idle = [name for strategy, name in by_strategy.items() if name and strategy != agent.strategy]
    unused = [name for name in TEAM_SETTINGS if agent.source.get(name) and name not in used]
    return unused + [f"metadata.tenuto.{name}" for name in idle]

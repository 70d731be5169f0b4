"""The children of a `plan_execute` agent: its planner, the run of its plan, and its fallback."""

from tenuto.model.agents import AgentConfig
from tenuto.model.budgets import without_budget
from tenuto.model.codec import Json
from tenuto.model.errors import located
from tenuto.model.plans import MOST_OPERATIONS, PLAN_STEPS
from tenuto.model.teams import Child, child_from

# No tool can have these names, so they are free among the agent's children.
PLANNER_CHILD, STEPS_CHILD, FALLBACK_CHILD = "plan.planner", "plan.steps", "plan.fallback"


def plan_agents(config: AgentConfig, source: Json) -> dict[str, Child]:
    children = {STEPS_CHILD: child_from(_steps_config(config, source))}
    if config.planner is not None:
        with located("planner"):
            children[PLANNER_CHILD] = child_from(config.planner)
    if config.fallback is not None:
        turns = {"maxTurns": config.fallback_max_turns} if config.fallback_max_turns else {}
        with located("fallback"):
            children[FALLBACK_CHILD] = child_from(config.fallback | turns)
    return children


def _steps_config(config: AgentConfig, source: Json) -> Json:
    """An agent with the same tools and no model turn, so any guardrail's objection is final."""
    callbacks = source.get("callbacks") or []
    with_model = source if config.model else config.planner or {}
    return {
        "name": f"{config.name}_plan",
        "strategy": PLAN_STEPS,
        "model": with_model.get("model"),
        "baseUrl": with_model.get("baseUrl"),
        "maxTurns": MOST_OPERATIONS + 1,
        "tools": [_strict(tool) for tool in source.get("tools") or []],
        "callbacks": [each for each in callbacks if each["position"].endswith("_tool")],
        "credentials": config.credentials,
        "pauseDeadline": source.get("pauseDeadline"),
        "metadata": without_budget((with_model.get("metadata") or {}) | config.metadata),
    }


def _strict(tool: Json) -> Json:
    guardrails = tool.get("guardrails") or []
    return tool | {"guardrails": [each | {"onFail": "raise"} for each in guardrails]}

"""The children that a config implies: a router, a swarm's members, and a plan's agents."""

from msgspec.structs import replace

from tenuto.model.agents import AgentConfig
from tenuto.model.budgets import without_budget
from tenuto.model.codec import Json, from_python
from tenuto.model.errors import located
from tenuto.model.plans import MOST_OPERATIONS, PLAN_STEPS
from tenuto.model.teams import Child, Member, ToolTrigger, child_from
from tenuto.model.wire import Label, Wire, convert
from tenuto.rules.agents.tool_types.transfer import transfer_tool

# A router is often one of the members too, and must not begin that member's work.
_ROUTER_SETTINGS = frozenset({
    "name", "external", "model", "fallbackModels", "baseUrl", "instructions", "memory", "metadata",
    "maxTokens", "maxTurns", "temperature", "reasoningEffort", "thinkingConfig", "timeoutSeconds",
})  # fmt: skip

# These govern the swarm as a whole. The parent's other settings shape its own turns.
_OF_THE_WHOLE = frozenset({
    "agents", "allowedTransitions", "gate", "guardrails", "handoffs", "outputType", "router",
    "stopWhen", "strategy", "synthesize", "termination", "timeoutSeconds",
})  # fmt: skip
_AROUND_THE_WHOLE = ("before_agent", "after_agent")


class _Function(Wire):
    task_name: Label = ""


def router_name(config: AgentConfig) -> str:
    return f"{config.name}_router"


def router_worker(config: AgentConfig) -> str:
    if config.strategy != "router" or not config.router:
        return ""
    with located("router"):
        return convert(config.router, _Function).task_name


def router_agent(config: AgentConfig, source: Json) -> Child | None:
    if config.agents and config.strategy == "handoff" and not config.tools:
        own = source | {"metadata": without_budget(config.metadata)}
        return child_from(_as_router(own) | {"name": router_name(config)})
    if config.strategy == "router" and config.router and not router_worker(config):
        with located("router"):
            return child_from(_as_router(config.router))
    return None


def unused_in_router(config: AgentConfig) -> list[str]:
    router = config.router or {}
    if config.strategy != "router" or router in config.agents:
        return []
    used = {"taskName"} if router_worker(config) else _ROUTER_SETTINGS
    return [f"router.{key}" for key, value in router.items() if value and key not in used]


def _as_router(source: Json) -> Json:
    router = {key: value for key, value in source.items() if key in _ROUTER_SETTINGS}
    if extras := convert(router.get("metadata") or {}, Json).get("tenuto"):
        # A choice is no output to keep.
        kept = {key: value for key, value in convert(extras, Json).items() if key != "outputKey"}
        router["metadata"] = router["metadata"] | {"tenuto": kept}
    return router


def expand_swarm(config: AgentConfig, source: Json) -> AgentConfig:
    """The parent becomes the first member, and each member gets transfer tools."""
    outer = [each for each in config.callbacks if each.position in _AROUND_THE_WHOLE]
    parent = {key: value for key, value in source.items() if key not in _OF_THE_WHOLE}
    parent |= {"budget": None, "metadata": without_budget(config.metadata)}
    parent["callbacks"] = from_python([each for each in config.callbacks if each not in outer])
    sources = [parent, *config.agents]
    with located("agents"):
        members = [convert(each, Member) for each in sources]
        agents = [_with_transfers(config, each, members) for each in sources]
    return replace(
        config, agents=agents, callbacks=outer, tools=[], prefill_tools=[], required_tools=[]
    )


def may_pass(config: AgentConfig, speaker: str, target: str) -> bool:
    allowed = config.allowed_transitions
    return target != speaker and (not allowed or target in allowed.get(speaker, ()))


def handoff_check_worker(config: AgentConfig) -> str:
    return f"{config.name}_handoff_check"


def has_conditions(config: AgentConfig) -> bool:
    return any(rule.type == "on_condition" for rule in config.handoffs)


def _with_transfers(swarm: AgentConfig, source: Json, members: list[Member]) -> Json:
    """A member that is deployed, or is a team itself, has no tool loop that could be added to."""
    if child_from(source).config is None or source.get("agents") or source.get("planner"):
        return source
    name = source["name"]
    transfers = [_transfer(swarm, name, to) for to in members if may_pass(swarm, name, to.name)]
    return source | {"tools": convert(source.get("tools") or [], list[Json]) + transfers}


def _transfer(swarm: AgentConfig, speaker: str, target: Member) -> Json:
    triggers = [
        ToolTrigger(rank=rank, tool_name=rule.tool_name, result_contains=rule.result_contains)
        for rank, rule in enumerate(swarm.handoffs)
        if rule.type == "on_tool_result" and rule.target == target.name
    ]
    tool = transfer_tool(speaker, target, with_message=True)
    return tool | {"config": tool["config"] | {"triggers": from_python(triggers)}}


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
        **({"fallbackModels": others} if (others := with_model.get("fallbackModels")) else {}),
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

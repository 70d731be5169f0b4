"""The child of a `handoff` or `router` team that says which member should act next."""

from tenuto.model.agents import AgentConfig
from tenuto.model.budgets import without_budget
from tenuto.model.child_agents import Child, child_from
from tenuto.model.codec import Json
from tenuto.model.errors import located
from tenuto.model.wire import Label, Wire, convert

# A router is often one of the members too, and must not begin that member's work.
_CHOOSERS_SETTINGS = frozenset({
    "name", "external", "model", "baseUrl", "instructions", "memory", "metadata",
    "maxTokens", "maxTurns", "temperature", "reasoningEffort", "thinkingConfig", "timeoutSeconds",
})  # fmt: skip


class _Function(Wire):
    task_name: Label = ""


def chooser_name(config: AgentConfig) -> str:
    return f"{config.name}_router"


def router_worker(config: AgentConfig) -> str:
    if config.strategy != "router" or not config.router:
        return ""
    with located("router"):
        return convert(config.router, _Function).task_name


def chooser_of(config: AgentConfig, source: Json) -> Child | None:
    if config.agents and config.strategy == "handoff" and not config.tools:
        own = source | {"metadata": without_budget(config.metadata)}
        return child_from(_chooser(own) | {"name": chooser_name(config)})
    if config.strategy == "router" and config.router and not router_worker(config):
        with located("router"):
            return child_from(_chooser(config.router))
    return None


def unused_in_router(config: AgentConfig) -> list[str]:
    router = config.router or {}
    if config.strategy != "router" or router in config.agents:
        return []
    used = {"taskName"} if router_worker(config) else _CHOOSERS_SETTINGS
    return [f"router.{key}" for key, value in router.items() if value and key not in used]


def _chooser(source: Json) -> Json:
    chooser = {key: value for key, value in source.items() if key in _CHOOSERS_SETTINGS}
    if extras := convert(chooser.get("metadata") or {}, Json).get("tenuto"):
        # A choice is no output to keep.
        kept = {key: value for key, value in convert(extras, Json).items() if key != "outputKey"}
        chooser["metadata"] = chooser["metadata"] | {"tenuto": kept}
    return chooser

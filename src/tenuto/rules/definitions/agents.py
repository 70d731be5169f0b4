"""Checks on an agent's config and on a request to start one."""

from collections import Counter

from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.agents import AgentConfig, Extras, ToolConfig
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.tasks import AGENT_TYPES, HUMAN, PULL_WORKFLOW_MESSAGES, SERVER_CALL_TYPES
from tenuto.model.wire import convert
from tenuto.rules.agents import Agent, required_workers, type_of
from tenuto.rules.definitions import agent_settings, teams
from tenuto.rules.definitions.fields import unused_fields, warn_of
from tenuto.rules.definitions.graphs import check_graph
from tenuto.rules.json_schema import schema_for

# This only describes a tool.
_HARMLESS = frozenset({"outputSchema"})
# The server itself would run a worker's task of such a name, on what the model put in it.
_BUILT_IN = (*AGENT_TYPES, *SERVER_CALL_TYPES, HUMAN, PULL_WORKFLOW_MESSAGES)


def compile_agent(source: Json, in_team: bool = False) -> tuple[Agent, list[str]]:
    """An agent that can run, and warnings about it."""
    unknown = unused_fields(source, AgentConfig)
    unused = [path for path in unknown if path.rpartition(".")[2] not in _HARMLESS]
    agent = Agent(source)
    config = agent.config
    of_graph = check_graph(agent)
    unused += teams.check_team(agent)
    if not in_team:
        unused += teams.unused_outside_a_team(agent)
    if teams.needs_model(agent):
        agent_settings.check_model(config.model)
    agent_settings.check_fallback_models(agent)
    agent_settings.check_base_url(agent)
    if config.termination:
        agent_settings.check_termination(config.termination)
    agent_settings.check_prompt(agent)
    agent_settings.check_pause_deadlines(agent)
    agent_settings.check_unknown_outcomes(agent)
    agent_settings.check_guardrails(config)
    own = (tool for index, tool in enumerate(config.tools) if index not in agent.sources)
    for name, count in Counter(tool.name for tool in own).items():
        if count > 1:
            raise InvalidError(f"Two tools are named '{name}'")
    for tool in config.tools:
        with located(f"Tool '{tool.name}'"):
            unused += [f"{tool.name}.config.{path}" for path in _check_tool(tool)]
    extras = unused_fields(config.metadata.get("tenuto") or {}, Extras)
    unused += [f"metadata.tenuto.{path}" for path in extras]
    unchecked = _unchecked(config.tools) + agent_settings.output_type_warnings(config) + of_graph
    of_children = _check_children(agent)
    for worker in required_workers(agent):
        with located(f"The worker '{worker}'"):
            _check_name(worker)
    return agent, warn_of(unused) + unchecked + of_children + teams.idle_handoffs(agent)


def _check_children(agent: Agent) -> list[str]:
    """Before the parent starts, so that no call is paid for on the way to a child's mistake."""
    warnings = []
    for name, child in agent.children.items():
        if child.config is not None:
            with located(f"The child '{name}'"):
                _, own = compile_agent(child.config, in_team=name in agent.members)
            warnings += [f"The child '{name}': {warning}" for warning in own]
    return warnings


def check_source(request: AgentStartRequest) -> None:
    """The request must say which agent it means, and in one way only."""
    if request.framework or request.raw_config is not None:
        _check_foreign_source(request)
    elif request.agent_config is None and not request.name:
        raise InvalidError("Either `name` or `agentConfig` is required")
    if request.agent_config is not None and (request.name or request.version is not None):
        raise InvalidError("`agentConfig` cannot be given with `name` or `version`")


def _check_foreign_source(request: AgentStartRequest) -> None:
    if not request.framework or request.raw_config is None:
        raise InvalidError("`framework` and `rawConfig` must be given together")
    if request.agent_config is not None or request.name or request.version is not None:
        raise InvalidError("`rawConfig` cannot be given with `agentConfig`, `name` or `version`")


def _check_name(name: str) -> None:
    if name in _BUILT_IN:
        raise InvalidError("that name belongs to a built-in task type")


def _check_tool(tool: ToolConfig) -> list[str]:
    """The settings that the tool has no use for."""
    tool_type = type_of(tool)
    _check_name(tool.name)
    if tool.input_schema.get("type", "object") != "object":
        raise InvalidError("the `type` of its inputSchema must be 'object'")
    with located("config.credentials"):
        convert(tool.config.get("credentials") or [], list[str])
    with located("config"):
        convert(tool.config, tool_type.settings_type)
    tool_type.check()
    return unused_fields(tool.config, tool_type.settings_type)


def _unchecked(tools: list[ToolConfig]) -> list[str]:
    return [
        f"Tool '{tool.name}': this part of its inputSchema is not checked: {gap}"
        for tool in tools
        if tool.input_schema
        for gap in schema_for(tool.input_schema).gaps
    ]

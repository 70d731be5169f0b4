"""Checks on an agent's single settings. One that could have no effect is refused."""

import re

from tenuto.model.addresses import is_web_address
from tenuto.model.agent_controls import PauseDeadline, Termination
from tenuto.model.agents import AgentConfig, ToolConfig
from tenuto.model.errors import InvalidError, located
from tenuto.model.guardrails import REGEX_SEARCH, Guardrail
from tenuto.model.passthrough import PASSTHROUGH
from tenuto.model.tasks import AGENT, HTTP, HUMAN, MODEL_AND_MCP_TYPES, SUB_WORKFLOW
from tenuto.rules.agents import TOOL_TYPES, Agent
from tenuto.rules.json_schema import schema_for

_BUILT_IN = (AGENT, HTTP, HUMAN, REGEX_SEARCH, SUB_WORKFLOW, *MODEL_AND_MCP_TYPES)


def check_base_url(agent: Agent) -> None:
    url = agent.config.base_url
    if url and not is_web_address(url):
        raise InvalidError(f"`baseUrl` must be an http or https address, not '{url}'")
    if agent.extras.api_key_secret and not url:
        raise InvalidError("`metadata.tenuto.apiKeySecret` is the key for a `baseUrl`: give one")


def check_model(model: str) -> None:
    provider, _, name = model.partition("/")
    if not provider or not name:
        raise InvalidError(f"`model` must be written provider/name, not '{model}'")


def check_fallback_models(agent: Agent) -> None:
    own, extra = agent.config.fallback_models, agent.extras.fallback_models
    if own and extra and own != extra:
        raise InvalidError("`fallbackModels` is also in `metadata.tenuto`: give it once")
    if not (own or extra):
        return
    if agent.strategy == PASSTHROUGH:
        raise InvalidError("`fallbackModels` cannot apply: this agent's worker calls its model")
    if not agent.config.model:
        raise InvalidError("`fallbackModels` needs a `model` to try first")
    for model in own or extra:
        with located("`fallbackModels`"):
            check_model(model)


def check_prompt(agent: Agent) -> None:
    config = agent.config
    if not isinstance(given := config.instructions, str) and not given.worker_ref:
        raise InvalidError(
            f"`instructions` of type '{given.type or 'object'}' are not supported: send the text"
        )
    for call in config.prefill_tools:
        tool = agent.tools.get(call.tool_name)
        if tool and (tool.tool_type != "worker" or tool.approval_required or tool.guardrails):
            raise InvalidError(
                f"`prefillTools` cannot call '{tool.name}': "
                "it must be a worker, with no approval or guardrail"
            )
    known = {*agent.tools, *(call.tool_name for call in config.prefill_tools)}
    unknown = [name for name in config.required_tools if name not in known]
    if unknown and not agent.sources:
        raise InvalidError(f"`requiredTools` names no tool of this agent: {', '.join(unknown)}")


def output_type_warnings(config: AgentConfig) -> list[str]:
    gaps = schema_for(config.output_type.schema).gaps if config.output_type else []
    return [f"Answers are not checked against this part of `outputType`: {gap}" for gap in gaps]


def check_termination(condition: Termination) -> None:
    kind = condition.type
    needs = {
        "text_mention": ("`text`", condition.text),
        "max_message": ("`maxMessages` of 1 or more", condition.max_messages),
        "token_usage": ("a limit, such as `maxTotalTokens`", condition.token_limits),
        "and": ("`conditions`", condition.conditions),
        "or": ("`conditions`", condition.conditions),
    }
    if kind in needs and not needs[kind][1]:
        raise InvalidError(f"A termination of type '{kind}' needs {needs[kind][0]}")
    if kind == "and" and condition.has("unknown") and condition.has("token_usage"):
        raise InvalidError(
            "A termination cannot join a token limit and a custom condition with 'and':"
            " the SDK's worker, which would have to judge both, is not told the usage"
        )
    for part in condition.conditions:
        check_termination(part)


def check_pause_deadlines(agent: Agent) -> None:
    if agent.pause_deadline and agent.pause_deadline.default is not None:
        raise InvalidError(
            "`pauseDeadline.default` belongs on a tool, since no answer fits every pause"
        )
    for tool in agent.config.tools:
        if deadline := agent.own_pause_deadline(tool.name):
            with located(f"Tool '{tool.name}'"):
                _check_tool_deadline(tool, deadline)


def _check_tool_deadline(tool: ToolConfig, deadline: PauseDeadline) -> None:
    if tool.approval_required:
        if not isinstance(deadline.default, bool | None):
            raise InvalidError("`pauseDeadline.default` must be true to approve or false to reject")
    elif tool.tool_type != "human":
        raise InvalidError("`pauseDeadline` needs `approvalRequired` or the toolType 'human'")
    elif tool.timeout_seconds:
        raise InvalidError("give `pauseDeadline` or `timeoutSeconds`, not both")


def check_unknown_outcomes(agent: Agent) -> None:
    for name in agent.extras.tools:
        if name not in agent.tools:
            raise InvalidError(f"metadata.tenuto.tools: the agent declares no tool '{name}'")
    for tool in agent.config.tools:
        is_guarded = agent.on_unknown_outcome(tool.name) != "retry"
        if is_guarded and not agent.tool_types[tool.name].has_effects:
            types = ", ".join(name for name, each in TOOL_TYPES.items() if each.has_effects)
            raise InvalidError(f"Tool '{tool.name}': `onUnknownOutcome` is for {types} tools")


def check_guardrails(config: AgentConfig) -> None:
    for guardrail in config.all_guardrails:
        with located(f"Guardrail '{guardrail.name}'"):
            _check_guardrail(guardrail)
            if guardrail.guardrail_type == "llm":
                check_model(guardrail.model)
    prefilled = {call.tool_name for call in config.prefill_tools}
    for tool in config.tools:
        if tool.guardrails and tool.name in prefilled:
            raise InvalidError(f"`prefillTools` cannot call '{tool.name}', which has guardrails")


def _check_guardrail(guardrail: Guardrail) -> None:
    if guardrail.on_fail == "human" and guardrail.position == "input":
        raise InvalidError("onFail 'human' needs the position 'output'")
    if guardrail.guardrail_type == "llm" and not guardrail.policy:
        raise InvalidError("`policy` is required")
    if guardrail.guardrail_type == "regex" and not guardrail.patterns:
        raise InvalidError("`patterns` is required")
    if guardrail.patterns and guardrail.guardrail_type != "regex":
        raise InvalidError("`patterns` needs the guardrailType 'regex'")
    if guardrail.policy and guardrail.guardrail_type != "llm":
        raise InvalidError("`policy` needs the guardrailType 'llm'")
    if guardrail.worker in _BUILT_IN:
        raise InvalidError(f"the taskName {guardrail.worker} belongs to a built-in task type")
    for pattern in guardrail.patterns:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise InvalidError(f"'{pattern}' is not a regular expression: {error}") from error

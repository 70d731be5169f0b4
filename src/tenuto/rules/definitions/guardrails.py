"""Checks on the guardrails of an agent and of its tools."""

import re
from collections.abc import Callable

from tenuto.model.agents import AgentConfig
from tenuto.model.errors import InvalidError, located
from tenuto.model.guardrails import REGEX_SEARCH, Guardrail
from tenuto.model.tasks import AGENT, HTTP, HUMAN, MODEL_AND_MCP_TYPES, SUB_WORKFLOW

_BUILT_IN = (AGENT, HTTP, HUMAN, REGEX_SEARCH, SUB_WORKFLOW, *MODEL_AND_MCP_TYPES)


def check_guardrails(config: AgentConfig, check_model: Callable[[str], None]) -> None:
    for guardrail in config.all_guardrails:
        with located(f"Guardrail '{guardrail.name}'"):
            _check(guardrail)
            if guardrail.guardrail_type == "llm":
                check_model(guardrail.model)
    prefilled = {call.tool_name for call in config.prefill_tools}
    for tool in config.tools:
        if tool.guardrails and tool.name in prefilled:
            raise InvalidError(f"`prefillTools` cannot call '{tool.name}', which has guardrails")


def _check(guardrail: Guardrail) -> None:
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

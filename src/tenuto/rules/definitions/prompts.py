"""Checks on the settings that shape an agent's prompt and its answer."""

from tenuto.model.agents import AgentConfig
from tenuto.model.errors import InvalidError
from tenuto.rules.agents import Agent
from tenuto.rules.json_schema import schema_for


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

"""What a model call says besides its messages."""

from tenuto.model.agents import AgentConfig, ToolConfig
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import Json, without_nulls

_QUESTION = {
    "type": "object",
    "properties": {"question": {"type": "string", "description": "What to ask the person."}},
    "required": ["question"],
}


def model_settings(config: AgentConfig, transfers: list[ToolConfig], address: Json) -> Json:
    """The same on every turn."""
    provider, _, model = config.model.partition("/")
    thinking = config.thinking_config.budget if config.thinking_config else None
    tools = [_spec(tool) for tool in (*config.tools, *transfers)]
    # JSON mode allows only an object, and keeps some models from calling tools.
    wants_object = config.output_type and config.output_type.schema.get("type") == "object"
    settings = {
        "llmProvider": provider,
        "model": model,
        "tools": tools,
        "temperature": config.temperature,
        "maxTokens": config.max_tokens or None,
        "reasoningEffort": config.reasoning_effort,
        "thinkingTokenLimit": thinking,
        **address,
        "jsonOutput": True if wants_object and not tools else None,
    }
    return without_nulls(settings)


def _spec(tool: ToolConfig) -> ToolSpec:
    default = _QUESTION if tool.tool_type == "human" else {}
    return ToolSpec(tool.name, tool.description, tool.input_schema or default)

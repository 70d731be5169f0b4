"""A request's settings, tools and output format, in the library's terms."""

from typing import cast, get_args

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings, ThinkingEffort
from pydantic_ai.tools import ToolDefinition

from tenuto.clients.models.errors import ModelError
from tenuto.model.chat import ChatRequest
from tenuto.model.codec import Json

_RESPONSES_API = ("responses", "azure")
# The SDK's default is a later version, which takes no temperature, top_p or top_k for any model.
_ANTHROPIC_VERSION = {"anthropic-version": "2023-06-01"}
_EFFORTS = ("none", *get_args(ThinkingEffort))


def settings_of(request: ChatRequest, wire: str, model: Model) -> ModelSettings:
    if request.stop_words and wire in _RESPONSES_API:
        raise ModelError("`stopWords` cannot be used: the Responses API has no such setting")
    settings = {
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "top_p": request.top_p,
        "top_k": request.top_k,
        "frequency_penalty": request.frequency_penalty,
        "presence_penalty": request.presence_penalty,
        "stop_sequences": request.stop_words or None,
        "cache": True,
        "max_retries": None if wire == "bedrock" else 0,  # boto3's are set on its client
        "openai_store": False if wire in _RESPONSES_API else None,
        "extra_headers": _ANTHROPIC_VERSION if wire == "anthropic" else None,
        **_effort(request, wire, model),
        **_budget(request, wire, model),
    }
    return cast(ModelSettings, {k: value for k, value in settings.items() if value is not None})


def _effort(request: ChatRequest, wire: str, model: Model) -> Json:
    effort = (request.reasoning_effort or "").lower()
    if not effort:
        return {}
    if wire in _RESPONSES_API:  # passed as it is, since a deployment's name may hide its model
        return {"openai_reasoning_effort": effort}
    if effort not in _EFFORTS:
        raise ModelError(f"`reasoningEffort` must be one of: {', '.join(_EFFORTS)}")
    return {"thinking": False} if effort == "none" else _thinking(model, effort, "reasoningEffort")


def _budget(request: ChatRequest, wire: str, model: Model) -> Json:
    """Where a model takes no count of tokens, a budget only turns thinking on."""
    tokens = request.thinking_token_limit
    if not tokens:
        return {}
    if wire in ("gemini", "vertex"):
        return {"google_thinking_config": {"thinking_budget": tokens, "include_thoughts": True}}
    if not model.profile.get("anthropic_disallows_budget_thinking"):
        budget = {"type": "enabled", "budget_tokens": tokens}
        if wire == "anthropic":
            return {"anthropic_thinking": budget}
        if wire == "bedrock" and "anthropic" in request.model:
            return {"bedrock_additional_model_requests_fields": {"thinking": budget}}
    return {} if request.reasoning_effort else _thinking(model, True, "thinkingConfig")


def _thinking(model: Model, level: str | bool, setting: str) -> Json:
    if not (model.profile.get("supports_thinking") or model.profile.get("thinking_always_enabled")):
        raise ModelError(f"`{setting}` cannot be used: {model.model_name} is not known to think")
    return {"thinking": level}


def parameters_of(request: ChatRequest, model: Model) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description or None,
            parameters_json_schema={"type": "object", "properties": {}} | tool.input_schema,
            strict=False,  # strict mode rewrites a schema, and refuses many
        )
        for tool in request.tools
    ]
    if not (request.output_schema or request.json_output):
        return ModelRequestParameters(function_tools=tools)
    # Not every model that can be held to a schema can call tools meanwhile.
    native = (
        request.output_schema and not tools and model.profile.get("supports_json_schema_output")
    )
    return ModelRequestParameters(
        function_tools=tools,
        output_mode="native" if native else "prompted",
        output_object=OutputObjectDefinition(request.output_schema or {"type": "object"}, "output"),
    )

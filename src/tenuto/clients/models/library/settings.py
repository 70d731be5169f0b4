"""A request's settings, tools and output format, in the library's terms."""

from typing import cast, get_args

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP
from pydantic_ai.settings import ModelSettings, ThinkingEffort
from pydantic_ai.tools import ToolDefinition

from tenuto.clients.models.dialects import claude_budget, effort_for
from tenuto.clients.models.errors import ModelError
from tenuto.model.chat import OUTLINE, ChatRequest
from tenuto.model.codec import Json

_RESPONSES_API = ("responses", "azure")
# The SDK's default is a later version, which takes no temperature, top_p or top_k for any model.
_ANTHROPIC_VERSION = {"anthropic-version": "2023-06-01"}
_ANSWER_TOKENS = 4096
_ADAPTIVE = "anthropic_supports_adaptive_thinking"
_EFFORTS = ("none", *get_args(ThinkingEffort))


def settings_of(request: ChatRequest, wire: str, model: Model) -> ModelSettings:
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
    """Where a model takes no count of tokens, a budget becomes an effort."""
    tokens, profile = request.thinking_token_limit, cast(Json, model.profile)
    if tokens and wire in ("gemini", "vertex"):
        return {"google_thinking_config": {"thinking_budget": tokens, "include_thoughts": True}}
    is_claude = wire == "anthropic" or profile.get("bedrock_thinking_variant") == "anthropic"
    if is_claude and not profile.get("anthropic_disallows_budget_thinking"):
        tokens = tokens or _budget_for_effort(request, profile)
        by_effort = request.reasoning_effort and not profile.get(_ADAPTIVE)
        if (tokens or by_effort) and _continues_anothers_turn(request, wire):
            return {"thinking": None}
        if tokens:
            return _claude_thinking(tokens, request.max_tokens, wire, profile)
    if not tokens or request.reasoning_effort:
        return {}
    return _thinking(model, effort_for(tokens), "thinkingConfig")


def _continues_anothers_turn(request: ChatRequest, wire: str) -> bool:
    """With a budget, Claude wants a run of tool calls to open with its own signed thinking."""
    opening = None
    for message in reversed(request.messages):
        if message.role == "user":
            break
        if message.tool_calls:
            opening = message
    return opening is not None and wire not in (opening.extra or {}).get(OUTLINE, {})


def _budget_for_effort(request: ChatRequest, profile: Json) -> int | None:
    """The budget that the library makes of an older Claude's effort, if that would not fit."""
    if profile.get(_ADAPTIVE) or not request.max_tokens:
        return None
    effort = cast(ThinkingEffort, (request.reasoning_effort or "").lower())
    tokens = ANTHROPIC_THINKING_BUDGET_MAP.get(effort, 0)
    return tokens if tokens >= request.max_tokens else None


def _claude_thinking(tokens: int, max_tokens: int | None, wire: str, profile: Json) -> Json:
    most = profile.get("anthropic_max_output_tokens")
    if not max_tokens and not most:  # the provider's default may be below the budget
        max_tokens = tokens + _ANSWER_TOKENS
    limit = min(each for each in (max_tokens, most) if each)
    thinking = {"type": "enabled", "budget_tokens": claude_budget(tokens, limit)}
    if wire == "anthropic":
        return {"max_tokens": max_tokens, "anthropic_thinking": thinking}
    fields = {"thinking": thinking}
    return {"max_tokens": max_tokens, "bedrock_additional_model_requests_fields": fields}


def _thinking(model: Model, level: str, setting: str) -> Json:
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
    # Some models cannot combine structured output with tool calls.
    native = (
        request.output_schema and not tools and model.profile.get("supports_json_schema_output")
    )
    return ModelRequestParameters(
        function_tools=tools,
        output_mode="native" if native else "prompted",
        output_object=OutputObjectDefinition(request.output_schema or {"type": "object"}, "output"),
    )

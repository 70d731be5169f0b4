"""The frameworks that `framework` can name, and where a config can hold one of their agents."""

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.rules.definitions.frameworks import (
    google_adk,
    langgraph,
    openai,
    passthrough,
    vercel_ai,
)
from tenuto.rules.definitions.frameworks.dump import Translation, Translator
from tenuto.rules.definitions.skills import agent as skill

# The keys that lead from a config to its children. Schemas and other data are never searched.
_TO_CHILDREN = ("agents", "router", "planner", "fallback", "tools", "config", "agentConfig")

FRAMEWORKS: dict[str, Translator] = {
    "openai": openai.translate,
    "google_adk": google_adk.translate,
    "langgraph": passthrough.or_else(langgraph.translate),
    "langchain": passthrough.or_else(langgraph.translate_agent),
    "claude_agent_sdk": passthrough.translate,
    "vercel_ai": vercel_ai.translate,
    "skill": skill.translate,
}


def translate(framework: str, raw_config: Json) -> Translation:
    if framework not in FRAMEWORKS:
        known = ", ".join(sorted(FRAMEWORKS))
        raise InvalidError(f"The `framework` '{framework}' is not supported: use {known}")
    with located("rawConfig"):
        config, warnings = FRAMEWORKS[framework](raw_config)
        config, nested = translate_nested(config)
    return config, warnings + nested


def translate_nested(config: Json) -> Translation:
    """A config with every agent in it translated that is marked with `_framework`."""
    if framework := config.get("_framework"):
        return translate(str(framework), {k: v for k, v in config.items() if k != "_framework"})
    warnings: list[str] = []

    def visit(value: object) -> object:
        if isinstance(value, list):
            return [visit(item) for item in value]
        if not isinstance(value, dict):
            return value
        translated, own = translate_nested(value)
        warnings.extend(own)
        return translated

    return config | {key: visit(config[key]) for key in _TO_CHILDREN if key in config}, warnings

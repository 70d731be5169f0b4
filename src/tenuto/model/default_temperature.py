"""The temperature of 0 that releases of format 1 sent where a user had set none.

Migrations depend on this, so it works on plain dicts and must never change.
"""

import re
from collections.abc import Iterator
from typing import Any

_LEFT_ALONE = re.compile(r"o\d|gpt-[5-9]")
_JUDGE = re.compile(r"_(input|output|tool|result)_guardrail_\d")
_PLAN_ARGUMENTS = re.compile(r"generate_\d+_\d+")


def applied_to_turns(config: dict[str, Any]) -> bool:
    thinks = config.get("reasoningEffort") or (config.get("thinkingConfig") or {}).get("enabled")
    if thinks or config.get("temperature") is not None or not config.get("tools"):
        return False
    return not _LEFT_ALONE.match(config["model"].partition("/")[2])


def is_in(request: dict[str, Any], ref: str, config: dict[str, Any], plan: object) -> bool:
    """Whether a model task's input has a temperature that neither its agent nor its plan set."""
    if request.get("temperature") != 0:
        return False
    if _PLAN_ARGUMENTS.fullmatch(ref):
        asked = f"{request['messages'][-1].get('message', '')}\n\nContext:"
        return not any(asked.startswith(f"{own}\n\nContext:") for own in _asking_for_zero(plan))
    return config.get("temperature") is None or bool(_JUDGE.match(ref, len(config["name"])))


def _asking_for_zero(plan: object) -> Iterator[str]:
    """The instructions of each `generate` that sets that temperature itself."""
    match plan:
        case {"generate": {"temperature": 0, "instructions": instructions}}:
            yield instructions
        case dict() | list():
            for part in plan.values() if isinstance(plan, dict) else plan:
                yield from _asking_for_zero(part)

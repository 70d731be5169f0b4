"""`{name}` and `{name?}` in instructions, filled in from the context that a run starts with."""

import re
from collections.abc import Collection

from tenuto.model.codec import Json, as_text

_PLACEHOLDER = re.compile(r"(?<!\{)\{+\s*((?:\w+:)?[^\W\d]\w*)(\??)\s*\}+")


def names_in(text: str) -> list[str]:
    return list(dict.fromkeys(name for name, _ in _PLACEHOLDER.findall(text)))


def missing(text: str, names: Collection[str], context: Json) -> list[str]:
    required = (name for name, optional in _PLACEHOLDER.findall(text) if not optional)
    return [name for name in required if name in names and name not in context]


def fill(text: str, names: Collection[str], context: Json) -> str:
    """In one pass, so that a value is never read as a placeholder."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in names:
            return match[0]
        return "" if context.get(match[1]) is None else as_text(context[match[1]])

    return _PLACEHOLDER.sub(value, text)

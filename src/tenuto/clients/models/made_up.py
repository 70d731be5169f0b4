"""Made-up values that fit a JSON Schema."""

import math
import re
import string
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from tenuto.model.codec import Json

_FORMATS = {
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05Z",
    "time": "03:04:05",
    "duration": "PT1S",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    **dict.fromkeys(("uuid", "uuid4"), "00000000-0000-4000-8000-000000000000"),
}
_MOST_ITEMS = 1000  # of a list or a text, whatever a schema asks for


class Filler:
    """Free text is `text`. `refs` are the definitions that a value is already inside."""

    def __init__(self, root: Json, text: str) -> None:
        definitions = root.get("$defs") or root.get("definitions")
        self._definitions = definitions if isinstance(definitions, dict) else {}
        self._text = text

    def value(self, schema: Any, refs: tuple[str, ...] = (), nth: int = 0) -> Any:
        """Values for different `nth` differ where that is easy, for a list of unique items."""
        match schema:
            case {"examples": [value, *_]} | {"default": value} | {"const": value}:
                return value
            case {"enum": [_, *_] as values}:
                return values[nth % len(values)]
            case {"$ref": str(ref)}:
                target = self._definitions.get(ref.rpartition("/")[2])
                return None if ref in refs else self.value(target, (*refs, ref), nth)
            case {"anyOf": [dict(first), *_], **rest} | {"oneOf": [dict(first), *_], **rest}:
                return self.value(rest | first, refs, nth)
            case {"allOf": [dict(first), *others], **rest}:
                both = {"properties": rest.get("properties", {}) | first.get("properties", {})}
                merged = rest | first | (both if both["properties"] else {})
                return self.value(merged | {"allOf": others}, refs, nth)
            case {"type": [kind, *_]}:
                return self.value(schema | {"type": kind}, refs, nth)
            case {"properties": dict(properties)}:
                return {name: self.value(field, refs, nth) for name, field in properties.items()}
            case {"type": "object"}:
                return {}
            case {"type": "array"}:
                fixed = [self.value(item, refs) for item in schema.get("prefixItems", ())]
                more = range(min(schema.get("minItems", 0), _MOST_ITEMS) - len(fixed))
                return fixed + [self.value(schema.get("items"), refs, n) for n in more]
            case {"type": "integer" | "number"}:
                return _number(schema, nth)
            case {"type": "boolean"}:
                return nth == 0
            case {"type": "null"}:
                return None
        return _string(schema if isinstance(schema, dict) else {}, f"{nth or ''}{self._text}")


def _number(schema: Json, nth: int) -> float:
    """The allowed value that is nearest to 1."""
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    above = schema.get("exclusiveMinimum", -math.inf)
    below = schema.get("exclusiveMaximum", math.inf)
    step = schema.get("multipleOf") or 1
    least, most = max(low, above), min(high, below)
    start = schema.get("minimum", min(max(1, least), most))
    near = [(math.floor(start / step) + offset) * step for offset in (0, 1, -1)]
    fitting: list[float] = [n for n in near if low <= n <= high and above < n < below]
    return fitting[0] + nth * step if fitting else (least + most) / 2


def _string(schema: Json, text: str) -> str:
    if (kind := schema.get("format")) in _FORMATS:
        return _FORMATS[kind]
    least = min(schema.get("minLength", 0), _MOST_ITEMS)
    if "pattern" in schema:
        return _matching(_parser.parse(schema["pattern"]), least)
    return text.ljust(least, ".")[: schema.get("maxLength")]


def _matching(parts: Any, repeats: int) -> str:
    """A text for a parsed pattern. Anchors and look-arounds add nothing."""
    text = ""
    for kind, detail in parts:
        match kind.name:
            case "LITERAL":
                text += chr(detail)
            case "ANY" | "NOT_LITERAL":
                text += "b" if detail == ord("a") else "a"
            case "IN":
                is_negated = detail[0][0].name == "NEGATE"
                allowed = (c for c in "1a" + string.printable if _is_in(c, detail) != is_negated)
                text += next(allowed, "")
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, inner = detail
                count = min(max(least, min(repeats or 1, most)), _MOST_ITEMS)
                text += _matching(inner, 0) * count
            case "SUBPATTERN":
                text += _matching(detail[-1], repeats)
            case "BRANCH":
                text += _matching(detail[1][0], repeats)
        text = text[:_MOST_ITEMS]
    return text


def _is_in(character: str, members: Any) -> bool:
    for kind, detail in members:
        if kind.name == "CATEGORY":
            letter = detail.name.rpartition("_")[2][0]
            if re.match("\\" + (letter if "NOT" in detail.name else letter.lower()), character):
                return True
        elif kind.name in ("LITERAL", "RANGE"):
            first, last = detail if kind.name == "RANGE" else (detail, detail)
            if first <= ord(character) <= last:
                return True
    return False


def made_up(schema: Json, text: str) -> Any:
    """For a schema that is not valid, any value will do."""
    try:
        return Filler(schema, text).value(schema)
    except (TypeError, ValueError, AttributeError, re.error):
        return {}

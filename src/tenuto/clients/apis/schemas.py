"""Plain JSON Schemas from an OpenAPI document, whose own refer to each other without end."""

from typing import Any
from urllib.parse import unquote

from tenuto.model.codec import Json

_DEEPEST = 6
_MOST_PARTS = 500
_MOST_HOPS = 20


def resolved(document: Json, part: Any) -> Json:
    """What a part refers to. Nothing outside the document is fetched: that may be anything."""
    for _ in range(_MOST_HOPS):
        if not isinstance(part, dict):
            break
        if "$ref" not in part:
            return part
        origin, *steps = part["$ref"].split("/")
        part = document if origin == "#" else None
        for step in steps:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            part = part.get(key) if isinstance(part, dict) else None
    return {}


class Schemas:
    """Writes out one operation's schemas. Past its allowance, a part accepts any value."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._parts_left = _MOST_PARTS

    def plain(self, given: Any, within: tuple[Json, ...] = ()) -> Json:
        schema = resolved(self._document, given)
        self._parts_left -= 1
        if self._parts_left < 0 or len(within) > _DEEPEST or any(schema is s for s in within):
            return {}
        within = (*within, schema)
        plain = _own_keywords(schema)
        if "items" in schema or plain.get("type") == "array":
            plain["items"] = self.plain(schema.get("items"), within)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            # Once cut short, two options may both fit, which `oneOf` would refuse.
            plain["anyOf"] = [self.plain(option, within) for option in options[:_MOST_PARTS]]
        self._add_properties(plain, schema, within)
        for part in schema.get("allOf", [])[:_MOST_PARTS]:
            plain = _merged(self.plain(part, within), plain)
        return plain

    def _add_properties(self, plain: Json, schema: Json, within: tuple[Json, ...]) -> None:
        given = schema.get("properties", {})
        read_only = [
            name for name in given if resolved(self._document, given[name]).get("readOnly")
        ]
        if given:
            plain["properties"] = {
                str(name): self.plain(given[name], within)
                for name in given
                if name not in read_only
            }
        if isinstance(required := schema.get("required"), list):
            plain["required"] = [n for n in required if isinstance(n, str) and n not in read_only]


def _own_keywords(schema: Json) -> Json:
    plain = {
        key: schema[key]
        for key in ("type", "description", "format", "default", "minimum", "maximum")
        if _is_scalar(schema.get(key))
    }
    for key in ("type", "enum"):
        if isinstance(values := schema.get(key), list) and all(map(_is_scalar, values)):
            plain[key] = values
    if schema.get("nullable") and isinstance(plain.get("type"), str):
        plain["type"] = [plain["type"], "null"]
    return plain


def _is_scalar(value: object) -> bool:
    """Anything else might be a YAML date, or aliases that unfold into gigabytes."""
    return isinstance(value, str | int | float)


def _merged(base: Json, own: Json) -> Json:
    merged = base | own
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | own.get("properties", {})
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(base.get("required", []) + own.get("required", [])))
    return merged

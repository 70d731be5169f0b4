"""Self-contained JSON Schemas from an OpenAPI document, whose references may form cycles."""

from typing import Any
from urllib.parse import unquote

from tenuto.model.codec import Json, encode

_DEEPEST = 6
_MOST_PARTS = 500
_MOST_HOPS = 20
_LONGEST_SAMPLE = 1000

# A keyword with the wrong kind of value is left out: a provider would refuse the whole request.
_KEYWORDS: dict[tuple[type, ...], tuple[str, ...]] = {
    (str,): ("type", "title", "description", "format", "pattern", "contentMediaType"),
    (int, float): ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    (int,): ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    (bool,): ("uniqueItems", "deprecated"),
    (list,): ("type", "enum"),
}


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
            if isinstance(part, list):
                part = {str(index): item for index, item in enumerate(part)}
            part = part.get(key) if isinstance(part, dict) else None
    return {}


class Schemas:
    """Writes out one operation's schemas. Past a size limit, a part accepts any value."""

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
        if isinstance(given, dict) and "$ref" in given:
            # OpenAPI 3.0 ignores what stands beside a reference, and 3.1 applies it.
            is_applied = not str(self._document.get("openapi", "3.0")).startswith("3.0")
            plain |= {
                k: v for k, v in _own_keywords(given).items() if is_applied or k == "description"
            }
        if first := schema.get("prefixItems"):
            plain["prefixItems"] = [self.plain(item, within) for item in first[:_MOST_PARTS]]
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
        if patterns := schema.get("patternProperties"):
            plain["patternProperties"] = {p: self.plain(patterns[p], within) for p in patterns}
        if isinstance(others := schema.get("additionalProperties"), bool):
            plain["additionalProperties"] = others
        elif others is not None:
            plain["additionalProperties"] = self.plain(others, within)
        if isinstance(required := schema.get("required"), list):
            plain["required"] = [n for n in required if isinstance(n, str) and n not in read_only]


def _own_keywords(schema: Json) -> Json:
    plain = {
        key: schema[key]
        for kinds, keys in _KEYWORDS.items()
        for key in keys
        if type(schema.get(key)) in kinds
    }
    if "const" in schema:
        plain["const"] = schema["const"]
    if plain.get("multipleOf", 1) <= 0:
        del plain["multipleOf"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(exclusive) is True and bound in plain:  # as it was written before 3.1
            plain[exclusive] = plain.pop(bound)
    examples = [schema["example"]] if "example" in schema else schema.get("examples")
    samples = {
        "default": schema.get("default"),
        "examples": examples if isinstance(examples, list) else None,
    }
    for key, sample in samples.items():
        if sample is not None and len(encode(sample)) <= _LONGEST_SAMPLE:
            plain[key] = sample
    if schema.get("nullable") and isinstance(plain.get("type"), str):
        plain["type"] = [plain["type"], "null"]
    return plain


def _merged(base: Json, own: Json) -> Json:
    merged = base | own
    if "properties" in merged:
        first, second = base.get("properties", {}), own.get("properties", {})
        merged["properties"] = {
            name: _merged(first.get(name, {}), second.get(name, {})) for name in first | second
        }
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(base.get("required", []) + own.get("required", [])))
    return merged

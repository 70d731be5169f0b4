"""Reading a JSON Schema for a form. A HUMAN task's schema can hold anything."""

from typing import Any
from urllib.parse import unquote

from tenuto.model.codec import Json, as_text, encode

_DEEPEST = 10
_MOST_REFERENCES = 500  # a few of them can stand for millions of fields


def part(schema: Json, keyword: str, kind: type) -> Any:
    value = schema.get(keyword)
    return value if isinstance(value, kind) else kind()


class Resolver:
    """Sees through the references and wrappers in one schema."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._left = _MOST_REFERENCES

    def plain(self, given: Any, depth: int = 0) -> Json:
        """A schema for "this, or null" becomes "this". Alternatives are left under `anyOf`."""
        schema = dict(given) if isinstance(given, dict) and depth < _DEEPEST else {}
        if isinstance(reference := schema.pop("$ref", None), str):
            return self._merged(self._target(reference), schema, depth)
        if len(part(schema, "allOf", list)) == 1:
            return self._merged(schema.pop("allOf")[0], schema, depth)
        if len(types := [t for t in part(schema, "type", list) if t != "null"]) == 1:
            schema["type"] = types[0]
        listed = part(schema, "oneOf", list) or part(schema, "anyOf", list)
        schema = {k: v for k, v in schema.items() if k not in ("oneOf", "anyOf")}
        options = [each for each in listed if each != {"type": "null"}]
        if len(options) == 1:
            return self._merged(options[0], schema, depth)
        return (
            schema | {"anyOf": [self.plain(each, depth + 1) for each in options]}
            if options
            else schema
        )

    def _merged(self, inner: Any, outer: Json, depth: int) -> Json:
        return self.plain(inner, depth + 1) | self.plain(outer, depth + 1)

    def _target(self, reference: str) -> Any:
        self._left -= 1
        origin, *steps = reference.split("/")
        found: Any = self._root if origin == "#" and self._left > 0 else None
        for step in steps:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            found = found.get(key) if isinstance(found, dict) else None
        return found


def choices(schema: Json) -> list[tuple[Any, str]]:
    """Each value with its label, if the schema allows only some."""
    if "const" in schema:
        return [(schema["const"], as_text(schema["const"]))]
    if values := part(schema, "enum", list):
        return [(value, as_text(value)) for value in values]
    found: list[tuple[Any, str]] = []
    for option in part(schema, "anyOf", list):
        if not (own := choices(option)):
            return []
        title = part(option, "title", str)
        found += [(own[0][0], title)] if title and len(own) == 1 else own
    return found


def shapes(schema: Json) -> str:
    """What to type where the schema allows several kinds of object."""
    options = [part(each, "properties", dict) for each in part(schema, "anyOf", list)]
    if not options or not all(options):
        return ""
    return " or ".join(
        "{" + ", ".join(f'"{key}": {_sample(each)}' for key, each in option.items()) + "}"
        for option in options
    )


def _sample(schema: Any) -> str:
    return (
        encode(schema["const"]).decode() if isinstance(schema, dict) and "const" in schema else "…"
    )

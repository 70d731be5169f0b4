"""Mends the common flaws in a server's tools, for which a provider would refuse the turn."""

from contextlib import suppress
from typing import Any

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError

_BY_NAME = ("properties", "$defs", "definitions")
_INNER = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems")
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"dict": "object", "list": "array"}
_TYPES |= {name: name for name in (*_TYPES.values(), "null")}


def usable_tools(listed: list[Json]) -> list[Json]:
    """One with no name cannot be called, and is left out."""
    return [_tool(each) for each in listed if isinstance(each.get("name"), str) and each["name"]]


def _tool(listed: Json) -> Json:
    tool = {"name": listed["name"]}
    if isinstance(listed.get("description"), str):
        tool["description"] = listed["description"]
    schema = listed.get("inputSchema")
    if isinstance(schema, str):
        with suppress(InvalidError):
            schema = parse(schema)
    if isinstance(schema, dict):
        tool["inputSchema"] = _mended(schema | {"type": "object"})
    if "annotations" in listed:
        tool["annotations"] = listed["annotations"]
    return tool


def _mended(given: Any) -> Any:
    if isinstance(given, list):
        return [_mended(each) for each in given]
    if not isinstance(given, dict):
        return given
    schema = {k: v for k, v in given.items() if v is not None or k in ("default", "const")}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _TYPES.get(kind.lower())
        if schema["type"] is None:
            del schema["type"]
    if schema.get("type") == "array":
        schema.setdefault("items", {})
    for key in schema.keys() & _INNER:
        schema[key] = _mended(schema[key])
    for key in schema.keys() & _BY_NAME:
        parts = schema[key] if isinstance(schema[key], dict) else {}
        schema[key] = {name: _mended(_as_schema(part)) for name, part in parts.items()}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    # Draft 3 marked each property.
    properties = given["properties"] if isinstance(given.get("properties"), dict) else {}
    if marked := [k for k, v in properties.items() if _as_schema(v).get("required") is True]:
        required = schema.get("required", [])
        schema["required"] = required + [name for name in marked if name not in required]
    return schema


def _as_schema(part: Any) -> Json:
    if isinstance(part, dict):
        return part
    return {"not": {}} if part is False else {"type": part} if isinstance(part, str) else {}

"""What providers refuse in a request's tools."""

import re

_ANTHROPIC_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def openai_problems(functions):
    if len(functions) > 128:
        yield f"'tools' may have 128 items, and has {len(functions)}"
    for function in functions:
        schema = function.get("parameters", {})
        if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            yield f"the schema of {function['name']} combines schemas at its top level"
        for key, each in schema.get("properties", {}).items():
            if isinstance(each, dict) and each.get("type") == "array" and "items" not in each:
                yield f"the array {key} of {function['name']} has no items"


def anthropic_problems(tools):
    for tool in tools:
        schema = tool["input_schema"]
        if schema.keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"the schema of {tool['name']} combines schemas at its top level"
        for key in schema.get("properties", ()):
            if not _ANTHROPIC_KEY.fullmatch(key):
                yield f"bad property key {key!r}"

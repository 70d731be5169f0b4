"""A pause as an elicitation form, which can hold only plain fields, and the form's answer."""

import json

from mcp import types

from tenuto.model.codec import Json

_PLAIN = ("string", "number", "integer", "boolean")
# No `default`: a client may fill one in, and only a person decides.
_KEYWORDS = ("type", "title", "description", "minimum", "maximum", "minLength", "maxLength")
_WHOLE = "response"  # the one field of an answer that is not an object


def form_for(pause: Json) -> types.ElicitRequest | None:
    """None if the answer needs more than a form can hold."""
    schema = pause["responseSchema"]
    if _has_fields(schema):
        wanted, required = schema["properties"], schema.get("required", [])
    else:
        wanted, required = {_WHOLE: schema if _is_typed(schema) else {"type": "string"}}, [_WHOLE]
    fields = {name: field for name, each in wanted.items() if (field := _field(each))}
    if not fields or not isinstance(required, list) or any(str(n) not in fields for n in required):
        return None
    form = {"type": "object", "properties": fields, "required": required}
    params = types.ElicitRequestFormParams(message=_message(pause), requested_schema=form)
    return types.ElicitRequest(params=params)


def response_in(result: types.ElicitResult, pause: Json) -> object:
    """None if the person left the pause open."""
    schema = pause["responseSchema"]
    if result.action == "accept":
        # A box that was left blank is no answer: as a review's edit it would erase the text.
        content = {name: v for name, v in (result.content or {}).items() if v not in ("", None)}
        return content if _has_fields(schema) else content.get(_WHOLE)
    if result.action == "decline" and pause["kind"] in ("approval", "review", "budget"):
        return {"approved": False}
    return None


def _message(pause: Json) -> str:
    if calls := pause.get("calls"):
        lines = [f"{call['name']} {_shown(call['args'])}" for call in calls]
        return "\n".join([f"'{pause['name']}' asks for your approval to call:", *lines])
    question = pause["question"]
    details = {
        name: value
        for name, value in pause["details"].items()
        if value != question and name not in ("responseSchema", "callerMayAnswer")
    }
    return f"'{pause['name']}' asks: {question}" + (f"\n{_shown(details)}" if details else "")


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _has_fields(schema: Json) -> bool:
    return isinstance(schema.get("properties"), dict)


def _is_typed(schema: Json) -> bool:
    return "enum" in schema or isinstance(schema.get("type"), str)


def _field(schema: object) -> Json | None:
    if not isinstance(schema, dict):
        return None
    field = {keyword: schema[keyword] for keyword in _KEYWORDS if keyword in schema}
    choices = schema.get("enum")
    if isinstance(choices, list) and all(isinstance(choice, str) for choice in choices):
        return field | {"type": "string", "enum": choices}
    return field if schema.get("type") in _PLAIN else None

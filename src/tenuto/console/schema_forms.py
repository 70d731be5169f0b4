"""The fields of a form, made from a JSON Schema, and the value that a filled form stands for.

Nothing is validated here beyond reading it: the service that takes the value does that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from msgspec import UNSET
from msgspec.json import format as indented

from tenuto.model.codec import Json, as_text, encode, parse
from tenuto.model.errors import InvalidError, located

Control = Literal["text", "number", "choice", "json", "any"]
Typed = Mapping[str, str]

_CONTROLS: dict[str, Control] = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "choice",
    "object": "json",
    "array": "json",
}
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    path: tuple[str, ...]  # with none, the field holds an object of further properties
    label: str
    control: Control
    required: bool = False
    hint: str = ""
    default: Any = UNSET
    options: tuple[tuple[str, str], ...] = ()  # each one's JSON, and its label

    @property
    def initial(self) -> str:
        if self.default is UNSET:
            return ""
        if self.control == "text":
            return _as_in_a_browser(as_text(self.default))
        if self.control == "choice":
            return _json(self.default)
        return indented(_json(self.default), indent=2)

    def read(self, typed: Typed) -> Any:
        """A field left as it was keeps its exact value, which a browser may not have sent back."""
        text = _as_in_a_browser(typed.get(self.name, self.initial))
        if text == self.initial:
            return self.default
        if not text.strip():
            return UNSET
        if self.control == "text":
            return text
        try:
            return parse(text)
        except InvalidError:
            if self.control == "any":
                return text
            if self.control == "number":
                raise InvalidError(f"'{text}' is not a number. Write it like 1250.5") from None
            raise


def fields_of(schema: Json, prefix: str = "field") -> list[Field]:
    """One for each property, at any depth."""
    return list(_fields(schema, prefix, (), "", required=True))


def field_of(key: str, schema: Json, *, prefix: str = "", required: bool = False) -> Field:
    return _field(schema, prefix + key, (key,), _label(key, schema), required)


def further(label: str, prefix: str = "field") -> Field:
    return Field(f"{prefix}.more", (), label, "json")


def schema_like(values: Json) -> Json:
    """A schema whose form starts out holding these values."""
    return {
        "properties": {
            key: {"title": key, "type": _TYPES.get(type(value), "object"), "default": value}
            for key, value in values.items()
        }
    }


def filled(fields: list[Field], typed: Typed) -> Json:
    """An empty field is left out, and so is an object whose fields are all empty."""
    whole: Json = {}
    for field in fields:
        with located(field.label):
            value = field.read(typed)
            if value is not UNSET:
                _put(whole, field.path, value)
            elif field.required:
                raise InvalidError("this is required")
    return whole


def _put(whole: Json, path: tuple[str, ...], value: Any) -> None:
    if path:
        for key in path[:-1]:
            whole = whole.setdefault(key, {})
        whole[path[-1]] = value
    elif not isinstance(value, dict):
        raise InvalidError('this must be a JSON object, such as {"name": "value"}')
    elif twice := sorted(value.keys() & whole.keys()):
        raise InvalidError(f"'{twice[0]}' is also given in its own field")
    else:
        whole.update(value)


def _fields(
    schema: Json, name: str, path: tuple[str, ...], above: str, required: bool
) -> Iterator[Field]:
    needed = _part(schema, "required", list)
    unlisted: Json = {key: {} for key in needed if isinstance(key, str)}
    properties = _part(schema, "properties", dict)
    properties = properties | {key: {} for key in unlisted if key not in properties}
    for place, (key, each) in enumerate(properties.items()):
        part = each if isinstance(each, dict) else {}
        label, must = above + _label(key, part), required and key in needed
        if _part(part, "properties", dict) and "default" not in part:
            yield from _fields(part, f"{name}.{place}", (*path, key), f"{label}: ", must)
        else:
            yield _field(part, f"{name}.{place}", (*path, key), label, must)


def _field(schema: Json, name: str, path: tuple[str, ...], label: str, required: bool) -> Field:
    hint, default = _part(schema, "description", str), schema.get("default")
    field = Field(name, path, label, "any", required, hint, schema.get("default", UNSET))
    schema = _without_null(schema)
    if values := _part(schema, "enum", list):
        options = tuple((_json(value), as_text(value)) for value in values)
        return replace(field, control="choice", options=options)
    control = _CONTROLS.get(_part(schema, "type", str), "any")
    if control == "choice":
        return replace(field, control=control, options=(("true", "Yes"), ("false", "No")))
    if control == "text" and default is None:  # or the box would hold the word "null"
        return replace(field, control=control, default=UNSET)
    return replace(field, control=control)


def _without_null(schema: Json) -> Json:
    """Both ways of saying "this, or null" get the control for "this"."""
    types = [{"type": each} for each in _part(schema, "type", list)]
    others = [each for each in types or _part(schema, "anyOf", list) if each != {"type": "null"}]
    return schema | others[0] if len(others) == 1 and isinstance(others[0], dict) else schema


def _part(schema: Json, keyword: str, kind: type) -> Any:
    """A HUMAN task's schema is its author's input, and can hold anything."""
    value = schema.get(keyword)
    return value if isinstance(value, kind) else kind()


def _label(key: str, schema: Json) -> str:
    return str(_part(schema, "title", str) or key[:1].upper() + key[1:].replace("_", " "))


def _json(value: Any) -> str:
    return encode(value).decode()


def _as_in_a_browser(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\N{REPLACEMENT CHARACTER}")

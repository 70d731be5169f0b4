"""A function's parameters, as a JSON Schema for a model and as a check on what it sends."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NotRequired, TypedDict, get_type_hints

import msgspec

from tenuto.model.codec import Json, from_python
from tenuto.model.errors import InvalidError
from tenuto.model.handlers import Context

_AGENT_STATE = "_agent_state"  # the agent loop adds it to a tool's input


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function)
        self._contexts: list[str] = []
        self._rest: tuple[str, Any] | None = None  # the name and hint of **kwargs
        self._defaults: Json = {}
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in self._signature.parameters.items():
            hint = hints.get(name, Any)
            if hint in (Context, Context | None):
                self._contexts.append(name)
            elif parameter.kind is parameter.VAR_KEYWORD:
                self._rest = name, hint
            elif parameter.default is not parameter.empty:
                fields[name] = hint
                self._defaults[name] = parameter.default
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                fields[name] = hint
        self._names = {*fields, *self._contexts, _AGENT_STATE}
        self._arguments = _record_type(fields, self._defaults)
        self.schema = self._schema(list(fields))

    def _schema(self, names: list[str]) -> Json:
        definitions = msgspec.json.schema(self._arguments)["$defs"]
        generated = definitions.pop("_Arguments")
        properties = {name: generated["properties"][name] for name in names}
        for name, default in self._defaults.items():
            with suppress(InvalidError):  # a default that JSON cannot show still applies
                properties[name]["default"] = from_python(default)
        required = [name for name in names if name not in self._defaults]
        schema: Json = {"type": "object", "properties": properties, "required": required}
        return schema | {"$defs": definitions} if definitions else schema

    def bind(self, data: Json, context: Context) -> inspect.BoundArguments:
        """Raises `msgspec.ValidationError`, which names the argument."""
        data = msgspec.to_builtins(data)  # a copy, since the function may change what it is given
        bound = self._signature.bind_partial()
        bound.arguments.update(msgspec.convert(data, self._arguments, strict=False))
        bound.arguments.update(dict.fromkeys(self._contexts, context))
        if self._rest:
            name, hint = self._rest
            bound.arguments[name] = {
                key: _converted(key, value, hint)
                for key, value in data.items()
                if key not in self._names
            }
        bound.apply_defaults()
        return bound


def _record_type(fields: dict[str, Any], defaults: Json) -> Any:
    for name, hint in fields.items():
        try:
            msgspec.json.schema(hint)
        except TypeError as error:
            raise TypeError(f"`{name}` has a type that JSON cannot fill: {hint}") from error
    optional = {name: NotRequired[fields[name]] for name in defaults}
    return TypedDict("_Arguments", fields | optional)  # type: ignore[operator]


def _converted(name: str, value: Any, hint: Any) -> Any:
    try:
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        raise msgspec.ValidationError(f"{error} - in `{name}`") from error

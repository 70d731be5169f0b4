"""Which library checks an argument. Each ignores the other's constraints, so the type decides."""

import dataclasses
from decimal import Decimal
from typing import Annotated, Any, get_args, get_origin, get_type_hints, is_typeddict

import msgspec

_PYDANTIC_PACKAGES = ("pydantic", "pydantic_core", "annotated_types")
_PYDANTIC_MARKS = (
    "__get_pydantic_core_schema__",
    "__pydantic_validator__",
    "__pydantic_config__",
    "__is_annotated_types_grouped_metadata__",
)


def needs_pydantic(name: str, hint: Any) -> bool:
    """Otherwise msgspec checks it, which is loaded already."""
    parts: list[Any] = []
    _collect(hint, parts)
    of_msgspec = any(isinstance(part, msgspec.Meta) or _is_struct(part) for part in parts)
    if any(map(is_of_pydantic, parts)) or not _msgspec_knows(hint):
        if of_msgspec:
            raise TypeError(f"`{name}` mixes msgspec's types or constraints with others: {hint}")
        return True
    # Pydantic takes a Decimal as a number too, and refuses NaN. It has no base64 for bytes, and
    # before Python 3.12 it refuses `typing.TypedDict`.
    stays = of_msgspec or any(part is bytes or is_typeddict(part) for part in parts)
    return not stays and any(part is Decimal for part in parts)


def is_of_pydantic(part: object) -> bool:
    kind = part if isinstance(part, type) else type(part)
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    is_marked = any(hasattr(kind, mark) for mark in _PYDANTIC_MARKS)
    return is_marked or any(package in _PYDANTIC_PACKAGES for package in packages)


def _is_struct(part: object) -> bool:
    return isinstance(part, type) and issubclass(part, msgspec.Struct)


def _msgspec_knows(hint: Any) -> bool:
    try:
        msgspec.json.schema(hint)
    except TypeError:
        return False
    return True


def _collect(hint: Any, parts: list[Any]) -> None:
    """Every type, constraint and field default in a hint, at any depth."""
    if any(hint is part for part in parts):
        return
    parts.append(hint)
    origin, inner = get_origin(hint), list(get_args(hint))
    if origin is Annotated:
        parts += inner[1:]
        del inner[1:]
    elif origin is not None:
        inner.append(origin)
    elif isinstance(hint, type):
        if not is_of_pydantic(hint) and _has_fields(hint):
            inner += get_type_hints(hint, include_extras=True).values()
        if dataclasses.is_dataclass(hint):
            parts += [field.default for field in dataclasses.fields(hint)]
    else:  # a NewType, or an alias made by `type`
        inner += [getattr(hint, link, None) for link in ("__supertype__", "__value__")]
    for each in inner:
        _collect(each, parts)


def _has_fields(kind: type) -> bool:
    is_record = issubclass(kind, (dict, tuple, msgspec.Struct)) or hasattr(kind, "__attrs_attrs__")
    return is_record or dataclasses.is_dataclass(kind)

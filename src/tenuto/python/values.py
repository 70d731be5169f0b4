"""Python values and types as JSON. Pydantic is imported on the first call."""

from typing import Any

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError


def as_json(value: object) -> Any:
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return to_jsonable_python(value, by_alias=True)
    except PydanticSerializationError as error:
        raise InvalidError(str(error)) from error


def schema_of(kind: Any) -> Json:
    from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter

    try:
        return TypeAdapter(kind).json_schema()
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise InvalidError(f"{kind!r} is not a type that JSON can fill: {error.message}") from error


def from_json(text: str | bytes, kind: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_json(text)
    except ValidationError as error:
        raise InvalidError(str(error)) from error

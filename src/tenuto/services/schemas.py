"""Checking a value as the engine would, for a form that wants to point at the faulty field."""

from tenuto.model.codec import Json
from tenuto.rules.json_schema import schema_for


def problem_with(value: object, schema: Json) -> str | None:
    return schema_for(schema).problem(value)

"""Arguments that Pydantic checks. It is slow to import, so this is loaded only for such."""

from typing import Any

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema
from typing_extensions import TypedDict

from tenuto.model.codec import Json, encode
from tenuto.model.errors import InvalidError


class _ForModels(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        """Without its pattern, whose look-ahead neither RE2 nor some providers can run."""
        generated = super().decimal_schema(schema)
        for option in generated.get("anyOf", ()):
            option.pop("pattern", None)
        return generated


class PydanticArguments:
    def __init__(self, fields: dict[str, Any]) -> None:
        try:
            record = TypedDict("_Arguments", fields)  # type: ignore[misc]
            self._adapter: TypeAdapter[Any] = TypeAdapter(record)
        except PydanticSchemaGenerationError as error:
            problem = error.message.partition(". ")[0]
            raise TypeError(f"An argument has a type that JSON cannot fill: {problem}") from error

    def schema(self, suffix: str) -> Json:
        """The names of its definitions end in `suffix`."""
        schema = self._adapter.json_schema(
            ref_template=f"#/$defs/{{model}}{suffix}", schema_generator=_ForModels
        )
        definitions = schema.get("$defs", {})
        return schema | {"$defs": {name + suffix: each for name, each in definitions.items()}}

    def convert(self, data: Json) -> Json:
        try:
            return dict(self._adapter.validate_json(encode(data)))  # so a strict model takes a date
        except ValidationError as error:
            problems = (
                f"{each['msg']} - at `{'.'.join(map(str, ('$', *each['loc'])))}`"
                for each in error.errors()
            )
            raise InvalidError("; ".join(problems)) from error

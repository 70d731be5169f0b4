"""An HTTP API's operations, from its OpenAPI, Swagger or Postman description."""

from typing import Any

from tenuto.clients.apis import openapi, postman
from tenuto.model.codec import parse
from tenuto.model.discovery import ListedTool
from tenuto.model.errors import InvalidError


def read_description(
    text: bytes, address: str, wanted: list[str] | None
) -> list[ListedTool] | None:
    """The wanted operations, or None if the text is no description. Slow for a large one."""
    try:
        match _document(text):
            case ({"openapi": _} | {"swagger": _}) as document:
                return list(openapi.operations(document, address, wanted))
            case ({"item": list()} as document) | {"collection": {"item": list()} as document}:
                return list(postman.operations(document, address, wanted))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InvalidError(f"the description is malformed: {error!r}") from error
    return None


def _document(text: bytes) -> Any:
    import yaml  # slow to import

    try:
        return parse(text)
    except InvalidError:
        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            return None

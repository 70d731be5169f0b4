"""An HTTP API's operations, from its OpenAPI, Swagger or Postman description."""

import re
from collections.abc import Mapping
from typing import Any

from tenuto.clients.apis import openapi, postman
from tenuto.model.codec import parse
from tenuto.model.discovery import ListedTool
from tenuto.model.errors import InvalidError

_MEANT_AS_YAML = re.compile(rb"""^(\xef\xbb\xbf)?["']?(openapi|swagger)["']? *:""", re.MULTILINE)
_MEANT_AS_JSON = re.compile(rb'\s*\{.*"(openapi|swagger|item)"\s*:', re.DOTALL)


def read_description(
    text: bytes, address: str, wanted: list[str] | None, own_headers: Mapping[str, str | None]
) -> list[ListedTool] | None:
    """The wanted operations, or None if the text is no description. Slow for a large one."""
    try:
        match _document(text):
            case ({"openapi": _} | {"swagger": _}) as document:
                return list(openapi.operations(document, address, wanted, own_headers))
            case ({"item": list()} as document) | {"collection": {"item": list()} as document}:
                return list(postman.operations(document, address, wanted))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InvalidError(f"the description is malformed: {error!r}") from error
    return None


def _document(text: bytes) -> Any:
    """Text that cannot be read is an error only if it was meant as a description."""
    from tenuto.model.yaml_files import parse_yaml  # slow to import

    try:
        return parse(text)
    except InvalidError as json_error:
        try:
            return next(iter(parse_yaml(text, unique_keys=False)), None)
        except InvalidError as yaml_error:
            error = json_error if _MEANT_AS_JSON.match(text) else yaml_error
            if error is json_error or _MEANT_AS_YAML.search(text):
                raise InvalidError(f"the description cannot be read: {error}") from error
            return None

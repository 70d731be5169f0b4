"""The requests in a Postman collection, which has examples where others have schemas."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from tenuto.clients.apis.operation import METHODS, Operation, name_from
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.discovery import ListedTool
from tenuto.model.errors import InvalidError
from tenuto.model.parameters import FORM, MULTIPART

_VARIABLE = re.compile(r"\{\{([^{}]+)\}\}")
_UNKNOWN_BASE = re.compile(r"\A\{[^{}]+\}")
_PATH_VARIABLE = re.compile(r"(?<=/):(\w+)")


def operations(collection: Json, address: str, wanted: list[str] | None) -> Iterator[ListedTool]:
    variables = {
        v["key"]: as_text(v["value"]) for v in collection.get("variable", []) if v.get("value")
    }
    for item in _requests(collection):
        name = name_from(item["name"]) or item["name"]
        request = item["request"] if isinstance(item["request"], dict) else {"url": item["request"]}
        method = request.get("method", "GET").lower()
        if method not in METHODS or (wanted is not None and name not in wanted):
            continue
        url = urlsplit(_url(request["url"], variables, address))
        about = request.get("description") or item["name"]
        about = about if isinstance(about, str) else about["content"]
        path = _PATH_VARIABLE.sub(r"{\1}", url.path)
        operation = Operation(name, about, method, f"{url.scheme}://{url.netloc}", path)
        operation.parameters = {key: _like(value) for key, value in parse_qsl(url.query, True)}
        if _add_body(operation, request.get("body") or {}):
            yield operation.as_tool()


def _requests(folder: Json) -> Iterator[Json]:
    for item in folder["item"]:
        yield from _requests(item) if "item" in item else [item]


def _url(given: str | Json, variables: dict[str, str], address: str) -> str:
    """A variable with no value is the model's to fill, unless it stands for the host."""
    raw = given if isinstance(given, str) else given["raw"]
    url = _VARIABLE.sub(lambda found: variables.get(found[1], f"{{{found[1]}}}"), raw)
    if _UNKNOWN_BASE.match(url):
        return urljoin(address, _UNKNOWN_BASE.sub("", url))
    return url if "://" in url else f"https://{url}"


def _add_body(operation: Operation, body: Json) -> bool:
    """False if the body is of a kind that a model cannot write, such as a file."""
    match body:
        case {"mode": "urlencoded", "urlencoded": list(fields)}:
            operation.body = _object_like({field["key"]: field.get("value") for field in fields})
            operation.content_type = FORM
        case {"mode": "formdata", "formdata": list(fields)} if all(
            field.get("type") != "file" for field in fields
        ):
            operation.body = _object_like({field["key"]: field.get("value") for field in fields})
            operation.content_type = MULTIPART
        case {"mode": "raw", "raw": str(example)} if example:
            operation.body = _like(example)
            with suppress(InvalidError):
                if isinstance(fields := parse(example), dict):
                    operation.body = _object_like(fields)
        case {"mode": "formdata" | "file" | "graphql"}:
            return False
    return True


def _object_like(example: Json) -> Json:
    return {"type": "object", "properties": {name: _like(value) for name, value in example.items()}}


def _like(example: Any) -> Json:
    return {"description": f"For example: {as_text(example)}"} if example else {}

"""An `http` tool's request, from its config and the model's arguments."""

import re
from urllib.parse import quote, urlencode, urlsplit

from tenuto.model.agents import HttpToolConfig
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError
from tenuto.rules.secret_names import IN_HEADER
from tenuto.rules.tasks.run import Secrets

_TIMEOUT_MS = 30_000
_WITHOUT_BODY = ("GET", "HEAD", "DELETE", "OPTIONS")
_PATH_ARGUMENT = re.compile(r"\{([^{}]+)\}")


def path_problem(config: HttpToolConfig, arguments: Json) -> str | None:
    """Why these arguments cannot fill the path. A dot segment would lead to another route."""
    for name in _PATH_ARGUMENT.findall(config.path_template):
        if arguments.get(name) in (None, "", ".", ".."):
            return f"The argument '{name}' is required, and cannot be empty, '.' or '..'."
    return None


def http_request(
    config: HttpToolConfig, arguments: Json, secrets: Secrets | None, timeout_seconds: int
) -> Json:
    method = config.method.upper()
    in_path = _PATH_ARGUMENT.findall(config.path_template)
    rest = {name: value for name, value in arguments.items() if name not in in_path}
    in_query = config.query_params
    if in_query is None:
        in_query = list(rest) if method in _WITHOUT_BODY else []
    request = {
        "uri": _uri(config, arguments, {name: rest[name] for name in in_query if name in rest}),
        "method": method,
        "headers": headers_with_secrets(config.headers, secrets),
        "accept": config.accept,
        "contentType": config.content_type,
        "connectionTimeOut": _TIMEOUT_MS,
        "readTimeOut": max(_TIMEOUT_MS, timeout_seconds * 1000),
    }
    if config.body_param:
        return request | {"body": arguments.get(config.body_param)}
    if method in _WITHOUT_BODY:
        return request
    return request | {"body": {name: rest[name] for name in rest if name not in in_query}}


def _uri(config: HttpToolConfig, arguments: Json, query: Json) -> str:
    if not config.path_template and not query:
        return config.url
    url = urlsplit(config.url)
    tail = _PATH_ARGUMENT.sub(
        lambda found: quote(as_text(arguments[found[1]]), safe=""), config.path_template
    )
    tail, _, tail_query = tail.partition("?")
    path = url.path.removesuffix("/") if tail.startswith("/") else url.path
    pairs = [
        (name, as_text(item))
        for name, value in query.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    parts = (url.query, tail_query, urlencode(pairs, quote_via=quote))
    return url._replace(path=path + tail, query="&".join(filter(None, parts))).geturl()


def headers_with_secrets(headers: dict[str, str], secrets: Secrets | None) -> dict[str, str]:
    return {name: _header(value, secrets) for name, value in headers.items()}


def _header(value: str, secrets: Secrets | None) -> str:
    if secrets is None:
        return value

    def secret(found: re.Match[str]) -> str:
        if (text := secrets(found[1])) is None:
            raise InvalidError(f"The secret {found[1]} is not set (PUT /api/secrets/{found[1]})")
        return text

    return IN_HEADER.sub(secret, value)

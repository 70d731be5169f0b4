"""`--mcp-config`: the servers in the `mcpServers` file that desktop clients use."""

import logging
import os
import re
from pathlib import Path

from tenuto.clients.jsonrpc import http_url
from tenuto.handlers.functions import Function
from tenuto.handlers.mcp_tasks import NamedServer
from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError, located
from tenuto.model.mcp_servers import HttpServer, McpServer, stdio_server
from tenuto.model.wire import Text, Wire, convert

log = logging.getLogger(__name__)

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_STDIO = {"type", "disabled", "command", "args", "env", "cwd"}
_HTTP = {"type", "disabled", "url", "headers"}


class _File(Wire):
    mcp_servers: dict[str, Json]


class _Entry(Wire):
    type: str = ""
    disabled: bool = False
    command: str = ""
    args: list[Text] = []
    env: dict[str, Text] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, Text] = {}


def read_servers(path: Path | None) -> dict[str, Function]:
    """By the name of their tasks."""
    if path is None:
        return {}
    servers = []
    with located(str(path)):
        try:
            document = parse(path.read_bytes())
        except OSError as error:
            raise InvalidError(f"cannot be read: {error.strerror}") from error
        for name, given in convert(document, _File).mcp_servers.items():
            with located(f"mcpServers.{name}"):
                entry = convert(given, _Entry)
                if entry.disabled:
                    continue
                servers.append(NamedServer(name, _server(entry)))
            if unused := given.keys() - (_STDIO if entry.command else _HTTP):
                log.warning(
                    "%s: mcpServers.%s: no effect: %s", path, name, ", ".join(sorted(unused))
                )
    return {server.name: server for server in servers}


def _server(entry: _Entry) -> McpServer:
    if bool(entry.command) == bool(entry.url):
        raise InvalidError("give either `command` or `url`")
    kinds = ("stdio",) if entry.command else ("http", "streamable-http", "streamableHttp")
    if entry.type and entry.type not in kinds:
        raise InvalidError(f"its `type` must be '{kinds[0]}', not '{entry.type}'")
    if entry.command:
        env = {name: _filled(value) for name, value in entry.env.items()}
        args = [_filled(each) for each in entry.args]
        return stdio_server(_filled(entry.command), args, env, _filled(entry.cwd) or None)
    http_url(url := _filled(entry.url), "its")
    return HttpServer(url, frozenset((k, _filled(v)) for k, v in entry.headers.items()))


def _filled(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if (given := os.environ.get(found[1], found[2])) is None:
            raise InvalidError(f"the environment variable {found[1]} is not set")
        return str(given)

    return _VARIABLE.sub(value, text)

"""MCP servers: where one is, and the task of one that an operator or a program has named."""

from msgspec import Struct

from tenuto.model.errors import InvalidError
from tenuto.model.wire import convert

SERVER_NAME = r"^[\w.-]{1,200}\Z"
# Whichever process has the server takes these tasks, so no definition ever holds a command.
TASK_PREFIX = "MCP_SERVER."

Pairs = frozenset[tuple[str, str]]


class HttpServer(Struct, frozen=True):
    url: str
    headers: Pairs = frozenset()


class StdioServer(Struct, frozen=True):
    command: str
    args: tuple[str, ...] = ()
    env: Pairs = frozenset()
    cwd: str | None = None


McpServer = HttpServer | StdioServer


def stdio_server(command: object, args: object, env: object, cwd: object) -> StdioServer:
    given = convert({"command": command, "args": args, "env": env, "cwd": cwd}, _Given)
    if not given.command:
        raise InvalidError("`command` is empty")
    return StdioServer(given.command, given.args, frozenset(given.env.items()), given.cwd)


class _Given(Struct):
    command: str
    args: tuple[str, ...]
    env: dict[str, str]
    cwd: str | None = None

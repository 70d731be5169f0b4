"""One connection of the `mcp` package, with its failures sorted by whether a retry can help."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any, cast

import aiohttp
from mcp import Client, MCPError
from mcp.client import MCPMessage, SendNext
from mcp.types import CONNECTION_CLOSED, Implementation

from tenuto.clients.jsonrpc import FINAL_CODES, NO_SUCH_METHOD, Failures, credentials_in, http_url
from tenuto.clients.mcp.http import over_http
from tenuto.clients.mcp.schemas import usable_tools
from tenuto.clients.mcp.sessions import MAX_REPLY_BYTES
from tenuto.clients.mcp.stdio import over_stdio
from tenuto.model.codec import Json, as_text, encode
from tenuto.model.errors import InvalidError, TenutoError, UnavailableError
from tenuto.model.mcp_servers import McpServer, StdioServer

MOST_PAGES = 100

_CLIENT = Implementation(name="tenuto", version=version("tenuto"))
_AS_SENT = "tenuto/reply"

# The library logs what servers say, which may hold a secret. A task's reason says it without.
_is_ours = ContextVar("is_our_mcp_call", default=False)
for _name in ("mcp.client.streamable_http", "mcp.client.stdio", "httpx2"):
    logging.getLogger(_name).addFilter(lambda _: not _is_ours.get())


class Connection:
    def __init__(self, client: Client, failures: Failures) -> None:
        self._client, self._failures = client, failures

    async def list_tools(self, meta: Json) -> list[Json]:
        tools: list[Json] = []
        cursor, size = None, 0
        for _ in range(MOST_PAGES):
            with _sorting_failures(self._failures):
                listed = await self._client.list_tools(cursor=cursor, meta=cast(Any, meta))
            page = (listed.meta or {})[_AS_SENT]
            if (size := size + len(encode(page))) > MAX_REPLY_BYTES:
                raise InvalidError(f"the list of tools is over {MAX_REPLY_BYTES} bytes")
            tools += usable_tools(_objects(page, "tools"))
            if not (cursor := listed.next_cursor):
                return tools
        raise InvalidError(f"the list of tools has more than {MOST_PAGES} pages")

    async def call_tool(self, name: str, arguments: Json, meta: Json) -> Json:
        with _sorting_failures(self._failures):
            called = await self._client.call_tool(name, arguments, meta=cast(Any, meta))
        result: Json = (called.meta or {})[_AS_SENT]
        if len(encode(result)) > MAX_REPLY_BYTES:
            raise InvalidError(f"the reply is over the limit of {MAX_REPLY_BYTES} bytes")
        return result | {"content": _objects(result, "content") if result.get("content") else []}


@asynccontextmanager
async def connect(
    server: McpServer, http: aiohttp.ClientSession, on_exit: Callable[[], None]
) -> AsyncIterator[Connection]:
    """`on_exit` is called if the server is a process, and it ends."""
    if isinstance(server, StdioServer):
        failures = Failures("MCP", FINAL_CODES, credentials_in(dict(server.env)))
        transport = over_stdio(server, on_exit)
    else:
        url, headers = http_url(server.url, "an MCP server's"), dict(server.headers)
        failures = Failures("MCP", FINAL_CODES, [*credentials_in(headers), *url.query.values()])
        transport = over_http(http, url, headers, failures)
    client = Client(
        transport, client_info=_CLIENT, middleware=[_forgive], validate_tool_results=False
    )
    with _sorting_failures(failures):
        async with client:
            yield Connection(client, failures)


async def _forgive(message: MCPMessage[Any], send: SendNext) -> Json:
    """The library refuses a whole reply for one flaw, so it is shown only what it needs."""
    if message.method == "initialize":
        return await _handshake(message, send)
    reply = await send(message)
    whole = {"resultType": "complete", "_meta": {_AS_SENT: reply}}
    if message.method == "tools/list":
        # The library copies the arguments that are so marked into headers.
        marked = [
            {"name": tool["name"], "inputSchema": tool["inputSchema"]}
            for tool in usable_tools(_objects(reply, "tools"))
            if "x-mcp-header" in as_text(tool.get("inputSchema", {}))
        ]
        more = {"nextCursor": as_text(reply["nextCursor"])} if reply.get("nextCursor") else {}
        return whole | more | {"tools": marked, "ttlMs": 0, "cacheScope": "private"}
    if message.method == "tools/call" and reply.get("resultType") != "input_required":
        return whole | {"content": []}
    return reply


async def _handshake(message: MCPMessage[Any], send: SendNext) -> Json:
    try:
        reply = await send(message)
    except MCPError as error:
        if error.code != NO_SUCH_METHOD:  # Conductor never sends it, so a server may lack it
            raise
        reply = {}
    return {
        "protocolVersion": reply.get("protocolVersion") or message.params["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "", "version": ""},
    }


@contextmanager
def _sorting_failures(failures: Failures) -> Iterator[None]:
    token = _is_ours.set(True)
    try:
        yield
    except Exception as error:
        ours = _as_ours(error, failures)
        raise ours from ours.__cause__
    finally:
        _is_ours.reset(token)


def _as_ours(error: BaseException, failures: Failures) -> TenutoError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TenutoError):
            return cause
        cause = cause.__cause__
    if not isinstance(error, MCPError):
        return InvalidError(f"the server's reply cannot be used: {failures.quote(str(error))}")
    if error.code == CONNECTION_CLOSED and error.message == "Connection closed":
        return UnavailableError("the server stopped before it replied")
    kind = InvalidError if error.code in FINAL_CODES else UnavailableError
    return kind(f"MCP error {error.code}: {failures.quote(error.message)}")


def _objects(result: Json, field: str) -> list[Json]:
    found = result.get(field)
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise InvalidError(f"the reply's `{field}` is not a list of objects")
    return found

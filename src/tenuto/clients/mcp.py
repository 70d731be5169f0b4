"""Tools on MCP servers, over streamable HTTP.

The `mcp` package brings its own HTTP stack, which the outbound guard cannot see into.
An `InvalidError` is final. Any other `TenutoError` is not.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import aiohttp
from yarl import URL

from tenuto.clients.http import read_capped
from tenuto.clients.jsonrpc import (
    FINAL_CODES,
    NO_SUCH_METHOD,
    Failures,
    RefusedError,
    credentials_in,
    http_url,
    sorting_failures,
    traced_headers,
)
from tenuto.clients.sse import event_data
from tenuto.model.codec import Json, as_text, encode, parse
from tenuto.model.errors import InvalidError, TenutoError, UnavailableError
from tenuto.model.limits import MB
from tenuto.model.traces import trace_carrier

PROTOCOL_VERSION = "2025-11-25"
IDEMPOTENCY_KEY = "tenuto/idempotencyKey"
MAX_REPLY_BYTES = 10 * MB
MOST_PAGES = 100
MOST_SESSIONS = 1000

_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=10)
_TOOL_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10)  # a tool's call has its task's deadline
_CONTENT_TYPES = {
    "Accept": "application/json, text/event-stream",
    "Content-Type": "application/json",
}
_SESSION_ID = "Mcp-Session-Id"


class Mcp:
    """Keeps one session for each address and set of headers, so credentials never share one."""

    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http
        self._sessions: dict[object, _Session] = {}

    async def list_tools(self, url: str, headers: Mapping[str, str], key: str) -> list[Json]:
        session = self._session(url, headers)
        tools: list[Json] = []
        params: Json = {}
        size = 0
        for _ in range(MOST_PAGES):
            page = await session.call("tools/list", params, key)
            if (size := size + len(encode(page))) > MAX_REPLY_BYTES:
                raise InvalidError(f"the list of tools is over {MAX_REPLY_BYTES} bytes")
            tools += _objects(page, "tools")
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}
        raise InvalidError(f"the list of tools has more than {MOST_PAGES} pages")

    async def call_tool(
        self, url: str, headers: Mapping[str, str], name: str, arguments: Json, key: str
    ) -> Json:
        """MCP's CallToolResult. A tool's own failure is in there, as `isError`."""
        params = {"name": name, "arguments": arguments}
        result = await self._session(url, headers).call("tools/call", params, key)
        return result | {"content": _objects(result, "content") if "content" in result else []}

    async def close(self) -> None:
        """End the sessions if that is quick. It must not delay shutdown."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await asyncio.gather(*(session.end() for session in self._sessions.values()))

    def _session(self, url: str, headers: Mapping[str, str]) -> "_Session":
        key = (url, frozenset(headers.items()))
        address = http_url(url, "an MCP server's")
        session = self._sessions.pop(key, None) or _Session(self._http, address, headers)
        self._sessions[key] = session
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]  # the least recently used
        return session


class _Session:
    def __init__(self, http: aiohttp.ClientSession, url: URL, headers: Mapping[str, str]) -> None:
        self._http = http
        self._url = url
        self._headers = headers
        secrets = [*credentials_in(headers), *url.query.values()]
        self._failures = Failures("MCP", FINAL_CODES, secrets)
        self._ids = itertools.count(1)
        self._opening = asyncio.Lock()
        self._agreed: dict[str, str] | None = None  # the headers that the handshake settled

    async def call(self, method: str, params: Json, idempotency_key: str) -> Json:
        params = params | {"_meta": {IDEMPOTENCY_KEY: idempotency_key, **trace_carrier()}}
        agreed = await self._open()
        try:
            return (await self._ask(method, params, agreed))[0]
        except RefusedError as error:
            # A server that has forgotten a session should say 404, and many say 400.
            if error.code not in (400, 404) or _SESSION_ID not in agreed:
                raise
        if self._agreed is agreed:
            self._agreed = None
        return (await self._ask(method, params, await self._open()))[0]

    async def end(self) -> None:
        if self._agreed and _SESSION_ID in self._agreed:
            with suppress(TenutoError):
                async with self._send("DELETE", None, self._agreed):
                    pass

    async def _open(self) -> dict[str, str]:
        # Callers do not queue behind a server that hangs: each gives up in its own time.
        try:
            async with asyncio.timeout(60), self._opening:
                if self._agreed is None:
                    self._agreed = await self._handshake()
                return self._agreed
        except TimeoutError as error:
            raise UnavailableError("timed out waiting for a session") from error

    async def _handshake(self) -> dict[str, str]:
        client = {"name": "tenuto", "version": "1"}
        hello = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
        try:
            result, session = await self._ask("initialize", hello, {})
        except RefusedError as error:
            if error.code == NO_SUCH_METHOD:  # Conductor never sends it, so a server may lack it
                return {}
            raise
        version = as_text(result.get("protocolVersion", PROTOCOL_VERSION))
        agreed = session | {"MCP-Protocol-Version": version}
        await self._tell({"method": "notifications/initialized"}, agreed)
        return agreed

    async def _ask(
        self, method: str, params: Json, agreed: dict[str, str]
    ) -> tuple[Json, dict[str, str]]:
        """The result, and the session's header if the reply has one."""
        request = {"id": next(self._ids), "method": method, "params": params}
        async with self._send("POST", request, agreed) as response:
            session_id = response.headers.get(_SESSION_ID)
            session = {_SESSION_ID: session_id} if session_id else {}
            if response.content_type == "text/event-stream":
                reply = await self._follow(response, agreed | session)
            else:
                reply = _json(await read_capped(response, MAX_REPLY_BYTES))
            return self._failures.result(reply, dict), session

    async def _tell(self, message: Json, agreed: dict[str, str]) -> None:
        async with self._send("POST", message, agreed) as response:
            await read_capped(response, MAX_REPLY_BYTES)

    async def _follow(self, response: aiohttp.ClientResponse, agreed: dict[str, str]) -> Any:
        """Read up to the reply. A server that asks something on the way waits for an answer."""
        async with aclosing(event_data(response, MAX_REPLY_BYTES, 4 * MAX_REPLY_BYTES)) as events:
            async for data in events:
                match _json(data):
                    case {"method": "ping", "id": asked}:
                        await self._tell({"id": asked, "result": {}}, agreed)
                    case {"method": _, "id": asked}:
                        error = {"code": NO_SUCH_METHOD, "message": "Method not found"}
                        await self._tell({"id": asked, "error": error}, agreed)
                    case ({"result": _} | {"error": _}) as reply:
                        return reply
        raise UnavailableError("the stream ended before the reply")

    @asynccontextmanager
    async def _send(
        self, verb: str, message: Json | None, agreed: dict[str, str]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        calls_a_tool = message and message.get("method") == "tools/call"
        with sorting_failures():
            async with self._http.request(
                verb,
                self._url,
                data=encode({"jsonrpc": "2.0"} | message) if message else None,
                headers=traced_headers(self._headers, agreed, _CONTENT_TYPES),
                timeout=_TOOL_TIMEOUT if calls_a_tool else _TIMEOUT,
                middlewares=[self._stay_at_origin],
            ) as response:
                if response.status >= 300:
                    body = await read_capped(response, MAX_REPLY_BYTES)
                    raise self._failures.of_status(response.status, body)
                yield response

    async def _stay_at_origin(
        self, request: aiohttp.ClientRequest, onward: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Servers often redirect /mcp to /mcp/. Headers and arguments go no further than that."""
        if request.url.origin() != self._url.origin():
            raise InvalidError(f"the server redirected to another origin, {request.url.origin()}")
        return await onward(request)


def _json(body: bytes) -> Any:
    """What is not JSON comes back as text, to be skipped in a stream or quoted in an error."""
    try:
        return parse(body)
    except InvalidError:
        return body.decode(errors="replace")


def _objects(result: Json, field: str) -> list[Json]:
    found = result.get(field)
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise InvalidError(f"the reply's `{field}` is not a list of objects")
    return found

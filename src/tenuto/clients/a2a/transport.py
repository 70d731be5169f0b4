"""A2A's requests over HTTP: cards, calls and streams."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from yarl import URL

from tenuto.clients import jsonrpc
from tenuto.clients.http import read_capped
from tenuto.clients.sse import event_data
from tenuto.model.codec import Json, encode, parse
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.model.limits import MB

# An output holds a reply's content three times over, and must stay within a payload's limit.
MAX_REPLY_BYTES = 8 * MB
# A stream wraps every few characters in an event.
MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES

# The longest silence. It is generous, since an agent may think before it sends a direct message.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
_FINAL_CODES = {*jsonrpc.FINAL_CODES, *range(-32005, -32000), -32007, -32008, -32009}


class Transport:
    def __init__(self, session: aiohttp.ClientSession, headers: Mapping[str, str]) -> None:
        self._session = session
        self._headers = headers
        self._failures = jsonrpc.Failures("A2A", _FINAL_CODES, jsonrpc.credentials_in(headers))

    async def document(self, url: URL, version: str) -> Json:
        async with self._request("GET", url, {"A2A-Version": version}) as response:
            return self._object(await read_capped(response, MAX_REPLY_BYTES))

    async def results(
        self, url: URL, version: str, method: str, params: Json, *, streamed: bool
    ) -> AsyncGenerator[Any]:
        """A call's one result, or each of its stream's."""
        headers = {
            "A2A-Version": version,
            "Content-Type": "application/json",
            "Accept": "text/event-stream" if streamed else "application/json",
        }
        body = encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        async with self._request("POST", url, headers, body) as response:
            if response.content_type != "text/event-stream":
                yield self._failures.result(
                    self._object(await read_capped(response, MAX_REPLY_BYTES))
                )
                return
            async for data in event_data(response, MAX_REPLY_BYTES, MAX_STREAM_BYTES):
                try:
                    reply = self._object(data)
                except UnavailableError:
                    continue  # a keep-alive, or a marker such as [DONE]
                yield self._failures.result(reply)

    @asynccontextmanager
    async def _request(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        merged = jsonrpc.traced_headers(self._headers, headers)
        with jsonrpc.sorting_failures():
            async with self._session.request(
                method,
                url,
                data=body,
                headers=merged,
                timeout=_TIMEOUT,
                allow_redirects=False,
            ) as response:
                if response.status >= 300:
                    self._refuse(response.status, await read_capped(response, MAX_REPLY_BYTES))
                yield response

    def _refuse(self, status: int, body: bytes) -> None:
        error = self._failures.of_status(status, body)
        if isinstance(error, jsonrpc.RefusedError):
            with suppress(UnavailableError):  # some peers give a JSON-RPC error an HTTP status too
                self._failures.result(self._object(body))
        raise error

    def _object(self, body: bytes) -> Json:
        with suppress(InvalidError):
            if isinstance(value := parse(body), dict):
                return value
        raise UnavailableError(f"the reply is not a JSON object: {self._failures.quote(body)}")

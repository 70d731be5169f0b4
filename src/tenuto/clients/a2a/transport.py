"""JSON and JSON-RPC over HTTP, with each failure sorted by whether trying again can help.

An `InvalidError` is final. Any other `TenutoError` is not.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from tenuto.clients.http import TooLargeError, describe_failure, excerpt, read_capped
from tenuto.clients.sse import event_data
from tenuto.model.codec import Json, as_text, encode, parse
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.model.limits import MB
from tenuto.model.traces import trace_carrier

# An output holds a reply's content three times over, and must stay within a payload's limit.
MAX_REPLY_BYTES = 8 * MB
# A stream wraps every few characters in an event.
MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES

# The longest silence. It is generous, since an agent may think before it sends a direct message.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
_FINAL_CODES = {-32700, -32600, -32601, -32602, *range(-32005, -32000), -32007, -32008, -32009}


class RefusedError(InvalidError):
    """The peer said no. `code` is JSON-RPC's, or else the HTTP status."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def http_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    raise InvalidError("an agent's address must be an http or https URL")


class Transport:
    def __init__(self, session: aiohttp.ClientSession, headers: Mapping[str, str]) -> None:
        self._session = session
        self._headers = headers
        self._secrets = [word for value in headers.values() for word in value.split()[-1:]]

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
                yield self._result(self._object(await read_capped(response, MAX_REPLY_BYTES)))
                return
            async for data in event_data(response, MAX_REPLY_BYTES, MAX_STREAM_BYTES):
                try:
                    reply = self._object(data)
                except UnavailableError:
                    continue  # a keep-alive, or a marker such as [DONE]
                yield self._result(reply)

    @asynccontextmanager
    async def _request(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        merged = CIMultiDict(trace_carrier())
        merged.update(self._headers)
        merged.update(headers)
        try:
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
        except TooLargeError as error:  # it would be as large the next time
            raise InvalidError(str(error)) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(describe_failure(error)) from error
        except ValueError as error:
            raise InvalidError("'headers' or the address cannot be sent over HTTP") from error

    def _refuse(self, status: int, body: bytes) -> None:
        message = f"HTTP {status}: {self._excerpt(body)}"
        if status in (408, 429) or status >= 500:
            raise UnavailableError(message)
        with suppress(UnavailableError):  # some peers give a JSON-RPC error an HTTP status too
            self._result(self._object(body))
        raise RefusedError(status, message)

    def _object(self, body: bytes) -> Json:
        with suppress(InvalidError):
            if isinstance(value := parse(body), dict):
                return value
        raise UnavailableError(f"the reply is not a JSON object: {self._excerpt(body)}")

    def _result(self, reply: Json) -> Any:
        match reply:
            case {"error": {"code": int(code)} as error}:
                said = excerpt(as_text(error.get("message", "")), self._secrets)
                message = f"A2A error {code}: {said}"
                if code in _FINAL_CODES:
                    raise RefusedError(code, message)
                raise UnavailableError(message)
            case {"result": result}:
                return result
        raise UnavailableError(f"the reply is not JSON-RPC: {self._excerpt(encode(reply))}")

    def _excerpt(self, body: bytes) -> str:
        return excerpt(body.decode(errors="replace"), self._secrets)

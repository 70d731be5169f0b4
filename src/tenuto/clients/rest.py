"""Calls to a Conductor-compatible REST API, with its refusals as our own errors."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
from yarl import URL

from tenuto.clients.guard import EgressRefusedError
from tenuto.clients.http import describe_failure, excerpt, header_safe, read_capped
from tenuto.model import errors
from tenuto.model.codec import encode, storable, whole_characters
from tenuto.model.errors import InvalidError, NotFoundError, TenutoError, UnavailableError
from tenuto.model.limits import LIMITS, MAX_BODY_BYTES, NESTING_CEILING
from tenuto.model.traces import trace_carrier
from tenuto.model.wire import Wire, convert


@dataclass(frozen=True, slots=True)
class Login:
    key_id: str
    secret: str = field(repr=False)


def login_from(environ: Mapping[str, str], prefix: str = "CONDUCTOR") -> Login | None:
    """There are no flags for these, since other users can read a command line."""
    names = f"{prefix}_AUTH_KEY", f"{prefix}_AUTH_SECRET"
    key_id, secret = (whole_characters(environ.get(name, "")).strip() for name in names)
    if bool(key_id) != bool(secret):
        raise InvalidError(f"Set both {' and '.join(names)}, or neither")
    return Login(key_id, secret) if secret else None


T = TypeVar("T")

_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=30)
CALL_SECONDS = 300
_TOKEN_HEADER = "X-Authorization"
_ENVELOPE_LEVELS = 10  # what a reply may wrap around a payload that is at the nesting limit
_REFUSALS: dict[int, type[TenutoError]] = {
    400: InvalidError,
    401: errors.UnauthorizedError,
    403: errors.ForbiddenError,
    404: NotFoundError,
    409: errors.ConflictError,
    413: InvalidError,
    422: InvalidError,
}


class ServerFaultError(UnavailableError):
    """The server is there, and has failed on this request."""


class _Granted(Wire):
    token: str


class Rest:
    def __init__(
        self, session: aiohttp.ClientSession, url: str, login: Login | None = None
    ) -> None:
        self._session = session
        self._base = api_url(url)
        self.address = str(self._base.with_user(None))  # fit for a log
        self._login = login
        self._token: str | None = None  # empty once the server has said that it needs none
        self._logging_in = asyncio.Lock()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        *path: str,
        query: Mapping[str, str | int | list[str]] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        endless: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A good reply. Anything else, and a break while it is read, is a `TenutoError`."""
        if odd := {"", ".", ".."}.intersection(path):  # these would lead to another route
            raise NotFoundError(f"Nothing has the id '{odd.pop()}'")
        url = self._base.joinpath(*(quote(part, safe="") for part in path), encoded=True)
        try:
            async with (
                asyncio.timeout(None if endless else CALL_SECONDS),
                await self._send_with_token(
                    method, url.with_query(query), body, headers or {}
                ) as response,
            ):
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError, EgressRefusedError) as error:
            raise UnavailableError(f"{self.address}: {describe_failure(error)}") from error

    async def call(
        self,
        method: str,
        *path: str,
        query: Mapping[str, str | int | list[str]] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        async with self.request(method, *path, query=query, body=body, headers=headers) as response:
            return await response.read()

    def decode(self, document: bytes, kind: type[T]) -> T:
        try:
            return typed(json.loads(document), kind)
        except (ValueError, RecursionError, InvalidError) as error:
            raise UnavailableError(f"{self.address} sent an unreadable reply: {error}") from error

    async def _send_with_token(
        self, method: str, url: URL, body: object, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        """A request that got 401 did nothing, so it is safe to send again with a new token."""
        if not self._login:
            return await self._send(method, url, body, headers)
        token = await self._token_other_than(None, self._login)
        response = await self._send(method, url, body, {**headers, _TOKEN_HEADER: token})
        if response.status != errors.UnauthorizedError.status:
            return response
        response.release()
        token = await self._token_other_than(token, self._login)
        return await self._send(method, url, body, {**headers, _TOKEN_HEADER: token})

    async def _token_other_than(self, stale: str | None, login: Login) -> str:
        async with self._logging_in:
            if self._token is None or self._token == stale:
                self._token = await self._exchange(login)
            return self._token

    async def _exchange(self, login: Login) -> str:
        body = {"keyId": login.key_id, "keySecret": login.secret}
        async with await self._send("POST", self._base / "token", body, {}) as response:
            if response.status == NotFoundError.status:
                return ""
            if response.status >= 300:
                raise await self._refusal(response)
            return header_safe(self.decode(await response.read(), _Granted).token)

    async def _send(
        self, method: str, url: URL, body: object, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        return await self._session.request(
            method,
            url,
            data=None if body is None else encode(body),
            headers={"Content-Type": "application/json", **trace_carrier(), **headers},
            timeout=_TIMEOUT,
            allow_redirects=False,
        )

    async def _refusal(self, response: aiohttp.ClientResponse) -> TenutoError:
        text = (await read_capped(response, MAX_BODY_BYTES)).decode(errors="replace")
        message = excerpt(text)
        with suppress(ValueError, LookupError, TypeError):
            message = whole_characters(str(json.loads(text)["message"]))
        if kind := _REFUSALS.get(response.status):
            return kind(message or f"{self.address} answered {response.status}")
        fault = ServerFaultError if response.status in (500, 501) else UnavailableError
        return fault(f"{self.address} answered {response.status}: {excerpt(message)}")


def typed(value: Any, kind: type[T]) -> T:
    # The server's limits may be higher than ours.
    spare = NESTING_CEILING - LIMITS.nesting + _ENVELOPE_LEVELS
    return convert(storable(value, -spare), kind)


def api_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text.rstrip("/"))
        plain = url.host and not url.query and not url.fragment
        if plain and url.scheme in ("http", "https") and url.path.endswith("/api"):
            return url
    raise InvalidError("Expected an http or https URL that ends in /api, like http://host:8080/api")

"""Calls to a Conductor-compatible REST API, with its refusals as our own errors."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
from yarl import URL

from tenuto.clients.http import describe_failure, excerpt, read_capped
from tenuto.model.codec import encode, storable, whole_characters
from tenuto.model.errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    TenutoError,
    UnavailableError,
)
from tenuto.model.limits import MAX_BODY_BYTES
from tenuto.model.traces import trace_carrier
from tenuto.model.wire import convert

T = TypeVar("T")

_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=30)
_ENVELOPE_LEVELS = 10  # what a reply may wrap around a payload that is at the nesting limit
_REFUSALS: dict[int, type[TenutoError]] = {
    400: InvalidError,
    404: NotFoundError,
    409: ConflictError,
    413: InvalidError,
    422: InvalidError,
}


class Rest:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._base = _api_url(url)
        self.address = str(self._base.with_user(None))  # fit for a log

    @asynccontextmanager
    async def request(
        self,
        method: str,
        *path: str,
        query: Mapping[str, str | int] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A good reply. Anything else, and a break while it is read, is a `TenutoError`."""
        if odd := {"", ".", ".."}.intersection(path):  # these would lead to another route
            raise NotFoundError(f"Nothing has the id '{odd.pop()}'")
        url = self._base.joinpath(*(quote(part, safe="") for part in path), encoded=True)
        try:
            async with self._session.request(
                method,
                url.with_query(query),
                data=None if body is None else encode(body),
                headers={"Content-Type": "application/json", **trace_carrier(), **(headers or {})},
                timeout=_TIMEOUT,
                allow_redirects=False,
            ) as response:
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(f"{self.address}: {describe_failure(error)}") from error

    async def call(
        self,
        method: str,
        *path: str,
        query: Mapping[str, str | int] | None = None,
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

    async def _refusal(self, response: aiohttp.ClientResponse) -> TenutoError:
        text = (await read_capped(response, MAX_BODY_BYTES)).decode(errors="replace")
        message = excerpt(text)
        with suppress(ValueError, LookupError, TypeError):
            message = whole_characters(str(json.loads(text)["message"]))
        if kind := _REFUSALS.get(response.status):
            return kind(message or f"{self.address} answered {response.status}")
        return UnavailableError(f"{self.address} answered {response.status}: {excerpt(message)}")


def typed(value: Any, kind: type[T]) -> T:
    return convert(storable(value, -_ENVELOPE_LEVELS), kind)


def _api_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text.rstrip("/"))
        plain = url.host and not url.query and not url.fragment
        if plain and url.scheme in ("http", "https") and url.path.endswith("/api"):
            return url
    raise InvalidError("Expected an http or https URL that ends in /api, like http://host:8080/api")

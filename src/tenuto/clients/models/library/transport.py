"""Carries the vendors' SDKs over our own session, so that the address guard sees every call."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager

import aiohttp
import httpx2
from yarl import URL

from tenuto.clients.http import TooLargeError
from tenuto.clients.models.errors import ModelError
from tenuto.clients.models.openai import CALL_FAULTS, TIMEOUT, failure_of
from tenuto.clients.models.openai_stream import FRAMING_ALLOWANCE
from tenuto.clients.progress import Progress
from tenuto.model.limits import MAX_BODY_BYTES

# aiohttp frames and decompresses a body, so these are for it alone to write and to read.
_FRAMING = frozenset({"accept-encoding", "content-encoding", "content-length", "transfer-encoding"})


def client_on(session: aiohttp.ClientSession) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        transport=_Transport(session), timeout=TIMEOUT.sock_read, trust_env=False
    )


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _as_model_errors():
            response = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True),
                data=await request.aread(),
                headers=_without_ambient(_unframed(request.headers)),
                timeout=TIMEOUT,
                allow_redirects=False,
            )
        if 300 <= response.status < 400:  # an SDK might follow it, and take the key along
            response.close()
            raise ModelError(f"The model provider answered {response.status}, a redirect")
        headers = [(n.encode(), v.encode(errors="replace")) for n, v in _unframed(response.headers)]
        return httpx2.Response(response.status, headers=headers, stream=_Body(response))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, progress = 0, Progress()
        # A stream's framing gets room. Its content is held to the limit once it has been read.
        limit = MAX_BODY_BYTES * (
            FRAMING_ALLOWANCE if "stream" in self._response.content_type else 1
        )
        with _as_model_errors():
            async for part in self._response.content.iter_any():
                size += len(part)
                if size > limit:
                    raise TooLargeError(size, limit)
                progress.note(part)
                yield part

    async def aclose(self) -> None:
        self._response.release()


def _unframed(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _FRAMING]


def _without_ambient(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The SDKs add these to a call to any address, and they may hold a gateway's key."""
    variables = ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS")
    lines = (line for variable in variables for line in os.environ.get(variable, "").split("\n"))
    pairs = (line.partition(":") for line in lines)
    ambient = {(name.strip().lower(), value.strip()) for name, _, value in pairs}
    return [(name, value) for name, value in headers if (name.lower(), value) not in ambient]


@contextmanager
def _as_model_errors() -> Iterator[None]:
    try:
        yield
    except CALL_FAULTS as error:
        raise failure_of(error) from error

"""One remote agent, called in whichever version it turns out to speak."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

from tenuto.clients.a2a import replies
from tenuto.clients.a2a.cards import Endpoint, endpoint_of, fetch_card, names_a_card
from tenuto.clients.a2a.requests import METHODS, V03, V10, Push, send_params
from tenuto.clients.a2a.transport import Transport
from tenuto.clients.jsonrpc import RefusedError, http_url
from tenuto.model.codec import Json, without_nulls
from tenuto.model.errors import UnavailableError

_NO_PUSH = -32003
_UNSUPPORTED = -32004
_NO_METHOD = -32601
# These codes mean that nothing was done, so retrying in the other version is safe.
_WRONG_VERSION = (_NO_METHOD, -32600, -32009)


@asynccontextmanager
async def within(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(seconds) as timeout:
            yield timeout
    except TimeoutError as error:
        raise UnavailableError("timed out waiting for the reply") from error


class Peer:
    def __init__(
        self, transport: Transport, url: str, card: Json | None = None, version: str = ""
    ) -> None:
        """A `card` takes the place of `url`. `version` is the one that last worked."""
        self._transport = transport
        self._url = url
        self._endpoint = endpoint_of(card) if card else None
        self.version = version
        self.pushes = False  # whether it took a push address with the message

    async def send(
        self, message: Json, history_length: int | None, push: Push | None, *, streaming: bool
    ) -> AsyncGenerator[Json]:
        """The reply's events. A peer that refuses to stream or to push is asked without."""
        streaming = streaming and (await self._located()).streams

        def params(version: str) -> Json:
            return send_params(version, message, history_length, push)

        while True:
            accepted = False
            try:
                async with aclosing(self._call("stream" if streaming else "send", params)) as call:
                    async for result in call:
                        accepted, self.pushes = True, push is not None
                        yield replies.event(result)
            except RefusedError as error:
                if not accepted and push and error.code == _NO_PUSH:
                    push = None
                elif not accepted and streaming and error.code in (_UNSUPPORTED, _NO_METHOD):
                    streaming = False
                else:
                    raise
            else:
                return

    async def get(self, task_id: str, history_length: int | None) -> Json:
        return await self._task("get", {"id": task_id, "historyLength": history_length})

    async def cancel(self, task_id: str) -> Json:
        return await self._task("cancel", {"id": task_id})

    async def _task(self, operation: str, params: Json) -> Json:
        async with aclosing(self._call(operation, lambda _: without_nulls(params))) as call:
            return replies.task(await anext(call, None))

    async def _call(self, operation: str, params: Callable[[str], Json]) -> AsyncGenerator[Any]:
        endpoint = await self._located()
        first = self.version if self.version in (V03, V10) else endpoint.version
        refusals = []
        for version in (first, V10 if first == V03 else V03):
            tenant = {"tenant": endpoint.tenant} if endpoint.tenant and version == V10 else {}
            results = self._transport.results(
                endpoint.url,
                version,
                METHODS[operation][version],
                params(version) | tenant,
                streamed=operation == "stream",
            )
            answered = False
            try:
                async with aclosing(results):
                    async for result in results:
                        answered, self.version = True, version
                        yield result
            except RefusedError as error:
                if answered or error.code not in _WRONG_VERSION:
                    raise
                refusals.append(f"version {version} ({error})")
            else:
                return
        raise RefusedError(_NO_METHOD, f"the agent refused A2A {' and '.join(refusals)}")

    async def _located(self) -> Endpoint:
        if self._endpoint is None:
            url = http_url(self._url)
            card = await fetch_card(self._transport, url) if names_a_card(url) else None
            self._endpoint = Endpoint(url) if card is None else endpoint_of(card)
        return self._endpoint

"""Ollama's context window. It silently drops what does not fit, so we check first.

Its chat completions cannot set the window, and only the list of loaded models tells it.
"""

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from tenuto.clients.guard import EgressRefusedError
from tenuto.clients.http import TooLargeError, describe_failure, read_capped
from tenuto.clients.models.endpoint import Endpoint
from tenuto.clients.models.errors import ContextTooLongError, ModelError
from tenuto.model.chat import ChatRequest
from tenuto.model.codec import Json
from tenuto.model.limits import MAX_BODY_BYTES
from tenuto.model.usage import tokens_for

_SHORT_TOKENS = 1024  # half of the smallest default window that Ollama has had
_SHARE_OF_WINDOW = 0.9  # the rest is for the reply, and for the error in counting by bytes
_TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=600)  # loading a model can take minutes


class _Loaded(msgspec.Struct):
    model: str = ""
    context_length: int = 0


class _Listing(msgspec.Struct):
    models: list[_Loaded]


async def check_window(
    request: ChatRequest, endpoint: Endpoint, session: aiohttp.ClientSession
) -> None:
    texts = [replace(message, media=None, extra=None) for message in request.messages]
    tokens = tokens_for((texts, request.tools))
    if tokens <= _SHORT_TOKENS:
        return
    window = await _window(request.model, endpoint, session)
    if window and tokens > window * _SHARE_OF_WINDOW:
        raise ContextTooLongError(
            f"The conversation is too long for the model's context. It has about {tokens} tokens, "
            f"and Ollama gives {request.model} a window of {window}. "
            "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH"
        )


async def _window(model: str, endpoint: Endpoint, session: aiohttp.ClientSession) -> int | None:
    base = URL(endpoint.base_url)
    api = base.with_path(f"{base.path.removesuffix('/v1')}/api")
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    names = (model.lower(), f"{model.lower()}:latest")

    async def call(method: str, path: str, body: Json | None = None) -> bytes:
        url = (api / path).with_query(base.query)
        async with session.request(
            method, url, json=body, headers=headers, timeout=_TIMEOUT, allow_redirects=False
        ) as response:
            return await read_capped(response, MAX_BODY_BYTES)

    async def loaded() -> _Loaded | None:
        listing = msgspec.json.decode(await call("GET", "ps"), type=_Listing)
        return next((each for each in listing.models if each.model.lower() in names), None)

    try:
        if (found := await loaded()) is None:
            await call("POST", "generate", {"model": model, "stream": False})  # only loads it
            found = await loaded()
    except (msgspec.DecodeError, EgressRefusedError, TooLargeError):
        return None  # a gateway that passes only /v1, or a refusal that the call itself will meet
    except (aiohttp.ClientError, TimeoutError) as error:
        problem = f"The call to the model provider failed: {describe_failure(error)}"
        raise ModelError(problem, retry=True) from error
    return found.context_length if found else None

"""OpenAI's chat completions protocol, which many other providers also speak."""

import math
import re
import time
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache

import aiohttp
from yarl import URL

from tenuto.clients.guard import EgressRefusedError
from tenuto.clients.http import TooLargeError, describe_failure, excerpt, header_safe, read_capped
from tenuto.clients.models import dialects
from tenuto.clients.models.endpoint import Endpoint
from tenuto.clients.models.errors import ContextTooLongError, ModelError
from tenuto.clients.models.openai_preview import Preview
from tenuto.clients.models.openai_reply import (
    BadReplyError,
    error_text,
    read_plain,
    read_stream,
    tokens_in_part,
)
from tenuto.clients.progress import Progress
from tenuto.model.chat import (
    OUTLINE,
    ChatReply,
    ChatRequest,
    Message,
    OfferText,
    ToolCall,
    ToolSpec,
)
from tenuto.model.codec import Json, encode
from tenuto.model.limits import MAX_BODY_BYTES
from tenuto.model.usage import Tokens

OWN_HOST = "api.openai.com"
TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=600)

CALL_FAULTS = (EgressRefusedError, TooLargeError, aiohttp.ClientError, TimeoutError)
PASSING_REFUSALS = frozenset({408, 409, 429})
LONGEST_WAIT = 2**31 - 1  # the most seconds that a task result can ask for
_CONTEXT_TOO_LONG = re.compile(
    rb"context[ _](length|size|window)|(prompt|input) is too long", re.IGNORECASE
)


async def complete(
    request: ChatRequest,
    endpoint: Endpoint,
    session: aiohttp.ClientSession,
    idempotency_key: str,
    offer_text: OfferText,
) -> ChatReply:
    preview = Preview()
    offer_text(preview.text)
    response, body = await _post(request, endpoint, session, idempotency_key, preview.received)
    if response.status >= 300:
        raise _refusal(response, body, endpoint.key)
    read = read_stream if response.content_type == "text/event-stream" else read_plain
    try:
        return read(body, endpoint.provider.name)
    except BadReplyError as error:
        problem = excerpt(str(error), [endpoint.key])
        raise ModelError(problem, True, _retry_after(response), error.tokens) from None


async def _post(
    request: ChatRequest,
    endpoint: Endpoint,
    session: aiohttp.ClientSession,
    idempotency_key: str,
    received: list[bytes],
) -> tuple[aiohttp.ClientResponse, bytes]:
    url, accepted = _url(endpoint.base_url), False
    try:
        async with session.post(
            url,
            data=encode(request_body(request, url.host, endpoint.provider.name)),
            headers=_headers(endpoint, idempotency_key),
            timeout=TIMEOUT,
            allow_redirects=False,
        ) as response:
            accepted = response.status < 300
            _avoid_dead_connection(response)
            return response, await read_capped(response, MAX_BODY_BYTES, received, Progress().note)
    except CALL_FAULTS as error:
        failure = failure_of(error)
        if accepted:
            failure.tokens = tokens_in_part(b"".join(received), endpoint.provider.name)
        raise failure from error


def failure_of(error: Exception) -> ModelError:
    """For one of `CALL_FAULTS`. A model that we tired of waiting for was presumably at work."""
    if isinstance(error, EgressRefusedError | TooLargeError):
        return ModelError(str(error))
    problem = f"The call to the model provider failed: {describe_failure(error)}"
    sent = isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError)
    return ModelError(problem, retry=True, tokens=Tokens(estimated=True) if sent else None)


@lru_cache(maxsize=64)
def _url(base_url: str) -> URL:
    base = URL(base_url)
    return (base / "chat/completions").with_query(base.query)


def _headers(endpoint: Endpoint, idempotency_key: str) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "Idempotency-Key": header_safe(idempotency_key)}
    if endpoint.key:
        headers["Authorization"] = f"Bearer {endpoint.key}"
    if organization := endpoint.settings.get("OPENAI_ORG_ID"):
        headers["OpenAI-Organization"] = header_safe(organization)
    return headers


def _refusal(response: aiohttp.ClientResponse, body: bytes, key: str) -> ModelError:
    said = excerpt(error_text(body), [key]) or "no reason given"
    problem = f"The model provider answered {response.status}: {said}"
    if response.status in PASSING_REFUSALS or response.status >= 500:
        return ModelError(problem, retry=True, retry_after=_retry_after(response))
    if _CONTEXT_TOO_LONG.search(body):
        return ContextTooLongError(
            f"The conversation is too long for the model's context. {problem}"
        )
    return ModelError(problem)


def _avoid_dead_connection(response: aiohttp.ClientResponse) -> None:
    """llama.cpp promises keep-alive, yet hangs up after a stream, on whoever is next in line."""
    protocol = response.connection.protocol if response.connection else None
    if protocol is not None and response.headers.get("Server") == "llama.cpp":
        protocol.force_close()


def _retry_after(response: aiohttp.ClientResponse) -> int:
    """The header holds seconds or a date. Anything else asks for no wait."""
    header = response.headers.get("Retry-After", "0")
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
        return min(max(math.ceil(seconds), 0), LONGEST_WAIT)
    except (ValueError, OverflowError):
        return 0


def request_body(request: ChatRequest, host: str | None, provider: str = "openai") -> Json:
    request = dialects.acceptable(request, provider)
    # OpenAI's reasoning models refuse the older name, and many other hosts know only that one.
    token_limit = "max_completion_tokens" if host == OWN_HOST else "max_tokens"
    body = {
        "model": request.model,
        "messages": [_message(message) for message in request.messages],
        "tools": [_tool(tool) for tool in request.tools] or None,
        "temperature": request.temperature,
        token_limit: request.max_tokens,
        "reasoning_effort": request.reasoning_effort,
        "top_p": request.top_p,
        "top_k": request.top_k,
        "frequency_penalty": request.frequency_penalty,
        "presence_penalty": request.presence_penalty,
        "stop": request.stop_words or None,
        "response_format": _response_format(request),
        "stream": True,
        "stream_options": {"include_usage": True},
        **dialects.own_fields(request, provider),
    }
    return {name: value for name, value in body.items() if value is not None}


def _response_format(request: ChatRequest) -> Json | None:
    if request.output_schema:
        schema = {"name": "output", "schema": request.output_schema}
        return {"type": "json_schema", "json_schema": schema}
    return {"type": "json_object"} if request.json_output else None


def _message(message: Message) -> Json:
    sent: Json = {"role": message.role, "content": message.message}
    if message.media:
        text = [{"type": "text", "text": message.message}] if message.message else []
        sent["content"] = [*map(_file, message.media), *text]
    if message.tool_calls:
        sent["content"] = message.message or None
        sent["tool_calls"] = [_call(call) for call in message.tool_calls]
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    return message.extra | sent if message.extra and OUTLINE not in message.extra else sent


def _file(data_uri: str) -> Json:
    if data_uri.startswith("data:image/"):
        return {"type": "image_url", "image_url": {"url": data_uri}}
    return {"type": "file", "file": {"filename": "document.pdf", "file_data": data_uri}}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    sent: Json = {"id": call.task_reference_name, "type": "function", "function": function}
    return call.extra | sent if call.extra else sent


def _tool(tool: ToolSpec) -> Json:
    schema = {"type": "object", "properties": {}} | tool.input_schema  # strict providers need both
    function = {"name": tool.name, "parameters": schema}
    if tool.description:
        function["description"] = tool.description
    return {"type": "function", "function": function}

"""Every wire format but chat completions, through pydantic-ai's direct API."""

import asyncio

import aiohttp
from pydantic_ai import messages as library
from pydantic_ai.direct import model_request_stream

from tenuto.clients.http import TooLargeError, excerpt, header_safe
from tenuto.clients.models.endpoint import Endpoint
from tenuto.clients.models.errors import ModelError
from tenuto.clients.models.library.failures import sorted_failure
from tenuto.clients.models.library.messages import history, reply_of, tokens_of
from tenuto.clients.models.library.sampling import check_sampling
from tenuto.clients.models.library.settings import parameters_of, settings_of
from tenuto.clients.models.library.vendors import Target, model_at
from tenuto.model.chat import ChatReply, ChatRequest, OfferText
from tenuto.model.codec import encode
from tenuto.model.limits import MAX_BODY_BYTES


async def complete(
    request: ChatRequest,
    endpoint: Endpoint,
    session: aiohttp.ClientSession,
    idempotency_key: str,
    offer_text: OfferText,
) -> ChatReply:
    wire = endpoint.provider.wire
    target = Target(endpoint, request.model, session, asyncio.get_running_loop())
    try:
        model = await asyncio.to_thread(model_at, target)
    except (ValueError, RuntimeError) as error:
        problem = excerpt(str(error), [endpoint.key])
        raise ModelError(f"{endpoint.provider.name} is not set up correctly: {problem}") from None
    try:
        messages = history(request.messages, wire)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"A message has a malformed `extra` or `media`: {error!r}") from None
    settings, parameters = settings_of(request, wire, model), parameters_of(request, model)
    if wire != "cohere":  # the library cannot add a header there
        once = {"Idempotency-Key": header_safe(idempotency_key)}
        settings["extra_headers"] = settings.get("extra_headers", {}) | once
    written: list[str] = []
    offer_text(lambda: "".join(written))
    stream = None
    try:
        check_sampling(settings, parameters, wire, model)
        async with model_request_stream(
            model,
            messages,
            model_settings=settings,
            model_request_parameters=parameters,
            instrument=False,
        ) as stream:
            async for event in stream:
                written.append(_text_in(event))
    except Exception as error:  # given a garbled reply, an SDK may raise anything
        failure = sorted_failure(error, [endpoint.key])
        if stream is not None:
            failure.tokens = tokens_of(stream.get())
        raise failure from None
    reply = reply_of(stream.get(), wire)
    if (size := len(encode(reply.message))) > MAX_BODY_BYTES:
        raise ModelError(str(TooLargeError(size, MAX_BODY_BYTES)), tokens=reply.tokens)
    return reply


def _text_in(event: library.ModelResponseStreamEvent) -> str:
    """Excludes thinking and the arguments of calls."""
    match event:
        case library.PartStartEvent(part=library.TextPart(content=text)):
            return text
        case library.PartDeltaEvent(delta=library.TextPartDelta(content_delta=text)):
            return text
    return ""

"""Language models, behind one call."""

import asyncio
from collections.abc import Mapping
from importlib import import_module

import aiohttp

from tenuto.clients.models import openai, scripted
from tenuto.clients.models.endpoint import Secrets, agents_endpoint, endpoint_of
from tenuto.clients.models.errors import ContextTooLongError, ModelError
from tenuto.clients.models.providers import SCRIPTED, provider_named
from tenuto.clients.models.usage import with_prompt_estimated
from tenuto.model.chat import ChatReply, ChatRequest, OfferText, offer_to_nobody

__all__ = ["ContextTooLongError", "ModelError", "Models"]


class Models:
    def __init__(
        self,
        operator_session: aiohttp.ClientSession,
        environ: Mapping[str, str],
        guarded_session: aiohttp.ClientSession,
    ) -> None:
        self._operator_session = operator_session
        self._environ = environ
        self._guarded_session = guarded_session

    async def complete(
        self,
        request: ChatRequest,
        idempotency_key: str,
        secrets: Secrets = lambda _: None,
        offer_text: OfferText = offer_to_nobody,
    ) -> ChatReply:
        """Ask once, or raise `ModelError`. Retries are left to the caller, who can store them."""
        try:
            reply = await self._ask(request, idempotency_key, secrets, offer_text)
        except ModelError as error:
            if error.tokens is not None:
                error.tokens = with_prompt_estimated(error.tokens, request)
            raise
        return reply.using(with_prompt_estimated(reply.tokens, request))

    async def _ask(
        self, request: ChatRequest, idempotency_key: str, secrets: Secrets, offer_text: OfferText
    ) -> ChatReply:
        if request.llm_provider.lower() == SCRIPTED:
            return await scripted.complete(request, idempotency_key)
        provider = provider_named(request.llm_provider)
        if request.base_url:
            endpoint = agents_endpoint(provider, request.base_url, request.api_key_secret, secrets)
        else:
            endpoint = endpoint_of(provider, self._environ, secrets)
        session = self._operator_session if endpoint.trusted else self._guarded_session
        if provider.wire == "chat":
            return await openai.complete(request, endpoint, session, idempotency_key, offer_text)
        library = await asyncio.to_thread(import_module, "tenuto.clients.models.library")
        reply: ChatReply = await library.complete(
            request, endpoint, session, idempotency_key, offer_text
        )
        return reply

"""Language models, behind one call."""

from collections.abc import Awaitable, Callable, Mapping

import aiohttp

from tenuto.clients.models import scripted
from tenuto.clients.models.errors import ContextTooLongError, ModelError
from tenuto.clients.models.openai import OpenAI
from tenuto.model.chat import ChatReply, ChatRequest

__all__ = ["ContextTooLongError", "ModelError", "Models"]

Provider = Callable[[ChatRequest, str], Awaitable[ChatReply]]


class Models:
    def __init__(self, session: aiohttp.ClientSession, environ: Mapping[str, str]) -> None:
        self._providers: dict[str, Provider] = {
            "openai": OpenAI(session, environ).complete,
            "scripted": scripted.complete,
        }

    async def complete(self, request: ChatRequest, idempotency_key: str) -> ChatReply:
        """Ask once, or raise `ModelError`. Retries are left to the caller, who can store them."""
        provider = self._providers.get(request.llm_provider.lower())
        if provider is None:
            raise ModelError(
                f"Unknown model provider '{request.llm_provider}'. "
                f"The known ones are: {', '.join(self._providers)}"
            )
        return await provider(request, idempotency_key)

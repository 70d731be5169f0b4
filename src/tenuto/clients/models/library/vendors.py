"""The library's model for an endpoint. Each SDK is slow to import, so only a used one is."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import aiohttp
from pydantic_ai.models import Model

from tenuto.clients.models.endpoint import Endpoint
from tenuto.clients.models.errors import ModelError
from tenuto.clients.models.library.transport import client_on

_NO_KEY = "none"  # given no key at all, an SDK would take the one in the server's environment


@dataclass(frozen=True)
class Target:
    endpoint: Endpoint
    model: str
    session: aiohttp.ClientSession
    loop: asyncio.AbstractEventLoop

    def __hash__(self) -> int:
        return hash((self.endpoint.base_url, self.model, self.session))

    @property
    def connection(self) -> dict[str, Any]:
        """The arguments that most of the library's providers share."""
        return {
            "api_key": self.endpoint.key or _NO_KEY,
            "base_url": self.endpoint.base_url or None,
            "http_client": client_on(self.session),
        }


@lru_cache(maxsize=64)
def model_at(target: Target) -> Model:
    """Blocks, so call it in a thread."""
    return _BUILDERS[target.endpoint.provider.wire](target)


def _anthropic(target: Target) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return AnthropicModel(target.model, provider=AnthropicProvider(**target.connection))


def _gemini(target: Target) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel(target.model, provider=GoogleProvider(**target.connection))


def _vertex(target: Target) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    endpoint, connection = target.endpoint, target.connection
    project = endpoint.settings.get("GOOGLE_CLOUD_PROJECT")
    if not endpoint.key and endpoint.trusted and project:  # the machine's own Google credentials
        location = endpoint.settings.get("GOOGLE_CLOUD_LOCATION")
        connection |= {"api_key": None, "project": project, "location": location}
    elif not endpoint.key and not endpoint.base_url:
        raise ModelError(
            "Vertex AI needs GEMINI_API_KEY, or GOOGLE_CLOUD_PROJECT in the server's environment"
        )
    return GoogleModel(target.model, provider=GoogleCloudProvider(**connection))


def _responses(target: Target) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(**target.connection)
    provider.client.organization = target.endpoint.settings.get("OPENAI_ORG_ID")
    provider.client.project = None
    return OpenAIResponsesModel(target.model, provider=provider)


def _azure(target: Target) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.azure import AzureProvider

    resource = target.endpoint.base_url.rstrip("/").removesuffix("/v1").removesuffix("/openai")
    connection = target.connection
    connection["base_url"] = f"{resource}/openai/v1"
    client = AsyncOpenAI(**connection)
    client.organization = client.project = None
    deployment = target.endpoint.settings.get("AZURE_OPENAI_DEPLOYMENT", target.model)
    # Azure's v1 API takes OpenAI's own client.
    return OpenAIResponsesModel(deployment, provider=AzureProvider(openai_client=cast(Any, client)))


def _bedrock(target: Target) -> Model:
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    from tenuto.clients.models.library.bedrock import bedrock_client

    client = bedrock_client(target.endpoint, client_on(target.session), target.loop)
    return BedrockConverseModel(target.model, provider=BedrockProvider(bedrock_client=client))


def _mistral(target: Target) -> Model:
    from pydantic_ai.models.mistral import MistralModel
    from pydantic_ai.providers.mistral import MistralProvider

    return MistralModel(target.model, provider=MistralProvider(**target.connection))


def _cohere(target: Target) -> Model:
    from cohere import AsyncClientV2
    from pydantic_ai.models.cohere import CohereModel
    from pydantic_ai.providers.cohere import CohereProvider

    connection = target.connection
    http = connection.pop("http_client")
    # Written for the older httpx, it works with ours only when given a timeout.
    client = AsyncClientV2(**connection, httpx_client=http, timeout=http.timeout.read)
    return CohereModel(target.model, provider=CohereProvider(cohere_client=client))


_BUILDERS: dict[str, Callable[[Target], Model]] = {
    "anthropic": _anthropic,
    "gemini": _gemini,
    "vertex": _vertex,
    "responses": _responses,
    "azure": _azure,
    "bedrock": _bedrock,
    "mistral": _mistral,
    "cohere": _cohere,
}

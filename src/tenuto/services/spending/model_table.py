"""Models' prices and context windows, by the table that ships with genai-prices.

The table takes a second to load, so it is read in a thread, and only for a money budget, a long
conversation or a report of costs. The library fetches no newer one unless it is asked to.
"""

import asyncio
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from tenuto.model.budgets import Prices
from tenuto.model.usage import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_UNLISTED = ("scripted", "ollama")
_LISTED_AS = {
    "openai_responses": "openai",
    "azure_openai": "azure",
    "azureopenai": "azure",
    "bedrock": "aws",
    "aws_bedrock": "aws",
    "grok": "x-ai",
    "xai": "x-ai",
    "google_gemini": "google",
    "vertex_ai": "google",
    "google_vertex_ai": "google",
}


async def context_window_of(model: str) -> int | None:
    listed = await asyncio.to_thread(_listing, model)
    return listed.context_window if listed else None


async def cost_of(model: str, prices: Prices, tokens: Tokens, at_ms: int) -> float | None:
    """In dollars, or None if the model has no known price. One of `prices` beats the table."""
    if price := prices.get(model):
        return price.of(tokens)
    return await asyncio.to_thread(listed_cost, model, tokens, at_ms)


def listed_cost(model: str, tokens: Tokens, at: int) -> float | None:
    if (listed := _listing(model)) is None:
        return None
    from genai_prices import Usage

    price = listed.get_prices(datetime.fromtimestamp(at / 1000, UTC))
    # The library refuses a part that is larger than its whole, which a provider may yet report.
    read = min(tokens.cache_read_tokens, tokens.prompt_tokens)
    usage = Usage(
        input_tokens=tokens.prompt_tokens,
        cache_read_tokens=read,
        cache_write_tokens=min(tokens.cache_write_tokens, tokens.prompt_tokens - read),
        output_tokens=tokens.completion_tokens,
        output_reasoning_tokens=min(tokens.reasoning_tokens, tokens.completion_tokens),
    )
    return float(price.calc_price(usage)["total_price"])


@lru_cache(1024)
def _listing(model: str) -> "ModelInfo | None":
    provider, _, name = model.lower().partition("/")
    if provider in _UNLISTED:
        return None
    from genai_prices.data_snapshot import get_snapshot

    provider = _LISTED_AS.get(provider, provider)
    try:
        return get_snapshot().find_provider_model(name, None, provider, None)[1]
    except LookupError:
        return None

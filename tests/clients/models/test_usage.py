"""Each provider's way of reporting usage, also on a reply that is of no use."""

import json

import pytest
from aiohttp import web

from tenuto.clients.http import open_session
from tenuto.clients.models import ModelError, Models
from tenuto.clients.models.usage import reported_in
from tenuto.model.chat import ChatRequest, Message
from tenuto.model.usage import Tokens
from tests.support.mock import Mock, failure
from tests.support.wires.anthropic import Anthropic
from tests.support.wires.gemini import Gemini
from tests.support.wires.responses import Responses
from tests.support.wires.vendor import CACHED_TOKENS, COMPLETION_TOKENS, PROMPT_TOKENS, Turn

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")


def thinking(tokens, **fields):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}, **fields}


async def tokens_of(mock, step):
    mock.script(step)
    provider, _, name = getattr(mock, "model", "openai/test").partition("/")
    request = ChatRequest(provider, name, [Message("user", "word " * 80)])
    async with open_session() as session:
        try:
            return (await Models(session, mock.env, session).complete(request, "key")).tokens
        except ModelError as error:
            return error.tokens


@pytest.mark.parametrize(
    ("provider", "more", "tokens"),
    [
        ("grok", thinking(5000, total_tokens=5041), Tokens(32, 5009, reasoning_tokens=5000)),
        ("grok", thinking(4), Tokens(32, 13, reasoning_tokens=4)),
        ("openai", thinking(4, total_tokens=45), Tokens(32, 13, reasoning_tokens=4)),
        ("openai", thinking(4, total_tokens=41), Tokens(32, 9, reasoning_tokens=4)),
        ("openai", thinking(5000), Tokens(32, 5009, reasoning_tokens=5000)),
        ("perplexity", {"reasoning_tokens": 4, "total_tokens": 41}, Tokens(32, 13, 0, 0, 4)),
        ("deepseek", {"prompt_cache_hit_tokens": 30}, Tokens(32, 9, 30)),
        ("litellm", {"cache_creation_input_tokens": 30}, Tokens(32, 9, 0, 30)),
        ("litellm", {"cache_read_input_tokens": 900, "total_tokens": 941}, Tokens(932, 9, 900)),
        ("openai", {"prompt_tokens": 0, "completion_tokens": 0}, Tokens(estimated=True)),
        ("openai", {"completion_tokens": "many"}, Tokens(32, estimated=True)),
    ],
)
def test_usage_in_chat_completions(provider, more, tokens):
    assert reported_in({"prompt_tokens": 32, "completion_tokens": 9} | more, provider) == tokens


async def test_a_refusal_costs_nothing_and_a_broken_stream_an_estimate():
    class Dropped(web.StreamResponse):
        async def prepare(self, request):
            await super().prepare(request)
            chunk = {"choices": [{"delta": {"content": "word " * 400}}]}
            await self.write(f"data: {json.dumps(chunk)}\n\n".encode())
            request.transport.close()

    async with Mock() as mock:
        assert await tokens_of(mock, failure(503)) is None
        assert await tokens_of(mock, web.json_response({"error": "Overloaded"})) is None
        tokens = await tokens_of(mock, Dropped(headers={"Content-Type": "text/event-stream"}))
    assert tokens.estimated and tokens.completion_tokens == 500 and 100 < tokens.prompt_tokens < 130


@pytest.mark.full
@pytest.mark.parametrize("vendor", [Anthropic, Gemini, Responses])
async def test_cached_tokens_and_broken_streams_in_other_formats(vendor):
    async with vendor() as mock:
        whole = await tokens_of(mock, Turn("Hello"))
        assert (whole.total, whole.estimated) == (PROMPT_TOKENS + COMPLETION_TOKENS, False)
        assert whole.cache_read_tokens == CACHED_TOKENS
        for ending in ("silence", "error"):
            broken = await tokens_of(mock, Turn("word " * 400, ending=ending))
            assert broken.estimated and broken.prompt_tokens >= 100
            assert broken.completion_tokens == 500


@pytest.mark.full
async def test_geminis_malformed_call_is_paid_for():
    event = {
        "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}],
        "usageMetadata": {"promptTokenCount": 100, "thoughtsTokenCount": 900},
    }
    step = web.Response(text=f"data: {json.dumps(event)}\n\n", content_type="text/event-stream")
    async with Gemini() as mock:
        assert await tokens_of(mock, step) == Tokens(100, 900, reasoning_tokens=900)

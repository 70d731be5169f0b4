"""Each provider's address and key, and who may choose them."""

import pytest

from tenuto.clients.models.endpoint import endpoint_of
from tenuto.clients.models.errors import ModelError
from tenuto.clients.models.openai import request_body
from tenuto.clients.models.providers import PROVIDERS, provider_named
from tenuto.model.chat import OUTLINE, ChatRequest, Message
from tests.support.agents import config, http, run
from tests.support.api import task
from tests.support.mock import KEY, Mock, calls, reply
from tests.support.servers import Server

COMPATIBLE = [provider for provider in PROVIDERS if provider.wire == "chat"]
THINKING = {"enabled": True, "budgetTokens": 2000}


@pytest.fixture
async def everywhere(db, mock):
    """A server on which each compatible provider is the mock, with a key of its own."""
    env = {provider.urls[0]: f"{mock.url}/v1" for provider in COMPATIBLE}
    env |= {provider.keys[0]: f"key-{provider.name}" for provider in COMPATIBLE}
    async with Server(db, env) as server:
        yield server


@pytest.fixture
async def other():
    async with Mock() as other:
        other.brain = lambda: "From the other"
        yield other


def store(server, name, value):
    return server.call("PUT", f"/secrets/{name}", data=value)


async def failure_of(server, agent):
    status = await run(server, agent)
    assert status["status"] == "FAILED"
    return status["reasonForIncompletion"]


async def test_each_compatible_provider_answers_to_all_its_names(everywhere, mock):
    mock.brain = lambda: "Hello"
    for provider in COMPATIBLE:
        for name in (provider.name.upper(), *provider.aliases):
            status = await run(everywhere, config(model=f"{name}/maker/model"))
            assert status["output"]["result"] == "Hello"
            assert mock.requests[-1]["model"] == "maker/model"
            assert mock.request_headers[-1]["Authorization"] == f"Bearer key-{provider.name}"


@pytest.mark.parametrize(
    ("name", "environ", "url"),
    [
        ("grok", {"GROK_API_KEY": "k"}, "https://api.x.ai/v1"),
        ("ollama", {}, "http://localhost:11434/v1"),
        ("ollama", {"OLLAMA_HOST": "127.0.0.1"}, "http://127.0.0.1:11434/v1"),
        ("ollama", {"OLLAMA_BASE_URL": "http://127.0.0.1:5/v1/"}, "http://127.0.0.1:5/v1"),
        ("aws_bedrock", {"AWS_BEARER_TOKEN_BEDROCK": "k"}, ""),
    ],
)
def test_addresses(name, environ, url):
    assert endpoint_of(provider_named(name), environ, {}.get).base_url == url


@pytest.mark.parametrize(
    ("name", "environ", "stored", "cause"),
    [
        ("Gemini", {}, {}, "GEMINI_API_KEY or GOOGLE_API_KEY is not set"),
        ("azureopenai", {"AZURE_OPENAI_API_KEY": "k"}, {}, "AZURE_OPENAI_ENDPOINT or"),
        ("bedrock", {"AWS_SECRET_ACCESS_KEY": "k"}, {"AWS_REGION": "x"}, "AWS_REGION is a stored"),
        ("acme", {}, {}, "The known ones are: anthropic, .*, scripted"),
    ],
)
def test_what_is_missing_is_named(name, environ, stored, cause):
    with pytest.raises(ModelError, match=cause):
        endpoint_of(provider_named(name), environ, stored.get)


async def test_a_stored_key_comes_before_the_environments(server, mock):
    mock.brain = lambda: "Hello"
    await store(server, "OPENAI_API_KEY", "stored")
    await run(server, config())
    await server.call("DELETE", "/secrets/OPENAI_API_KEY")
    await run(server, config())
    assert [h["Authorization"] for h in mock.request_headers] == ["Bearer stored", f"Bearer {KEY}"]


async def test_a_stored_address_gets_only_a_stored_key(server, other):
    await store(server, "OPENAI_BASE_URL", f"{other.url}/v1")
    assert "Store OPENAI_API_KEY too" in await failure_of(server, config())
    await store(server, "OPENAI_API_KEY", "stored")
    await run(server, config())
    assert [h["Authorization"] for h in other.request_headers] == ["Bearer stored"]


async def test_an_agents_address_gets_only_the_key_that_the_agent_names(server, other):
    def agent(secret):
        return config(baseUrl=f"{other.url}/v1", metadata={"tenuto": {"apiKeySecret": secret}})

    await store(server, "OPENAI_API_KEY", "stored")
    assert (await run(server, agent(None)))["output"]["result"] == "From the other"
    assert "the server's own" in await failure_of(server, agent("OPENAI_API_KEY"))
    assert "PUT /api/secrets/MINE" in await failure_of(server, agent("MINE"))
    await store(server, "MINE", "mine")
    await run(server, agent("MINE"))
    assert [h.get("Authorization") for h in other.request_headers] == [None, "Bearer mine"]


async def test_a_teams_own_calls_go_to_its_address(server, mock, other):
    other.script("helper")
    mock.script("From the member")
    team = config(baseUrl=f"{other.url}/v1", agents=[config(name="helper")], maxTurns=1)
    assert (await run(server, team))["output"]["result"] == "From the other"
    assert (len(mock.requests), len(other.requests)) == (1, 2)


async def test_only_the_operators_address_may_be_private(db, mock, other):
    mock.script("Hello")
    async with Server(db, mock.env, public_egress_only=True) as server:
        assert (await run(server, config()))["status"] == "COMPLETED"
        assert "127.0.0.1" in await failure_of(server, config(baseUrl=f"{other.url}/v1"))
        await store(server, "LITELLM_BASE_URL", f"{other.url}/v1")
        assert "127.0.0.1" in await failure_of(server, config(model="litellm/test"))
    assert not other.requests


async def test_a_bad_address_is_refused_at_the_start(server):
    for fields in ({"baseUrl": "nowhere"}, {"metadata": {"tenuto": {"apiKeySecret": "MINE"}}}):
        body = {"agentConfig": config(**fields), "prompt": "Go"}
        refusal = await server.send("POST", "/agent/start", body)
        assert refusal.status == 400
        assert "`baseUrl`" in refusal.body["message"]


async def test_the_status_says_what_is_configured_and_shows_no_secret(server, mock):
    await store(server, "LITELLM_BASE_URL", f"{mock.url}/hidden")
    status = await server.get("/providers/status")
    found = {provider.pop("name"): provider for provider in status["providers"]}
    assert found["openai"] == {"configured": True, "baseUrl": f"{mock.url}/v1"}
    assert found["litellm"] == {"configured": True}
    assert "ANTHROPIC_API_KEY is not set" in found["anthropic"]["reason"]
    configured = {name for name, provider in found.items() if provider["configured"]}
    assert configured == {"openai", "openai_responses", "litellm"}
    assert KEY not in str(status)


async def test_thinking_is_asked_for_in_each_providers_words(everywhere, mock):
    mock.brain = lambda: "Hello"
    common = {"model", "messages", "tools", "stream", "stream_options"}
    cached = {"cache_control": {"type": "ephemeral"}}
    for model, thinking, fields in [
        ("openai/m", THINKING, {"reasoning_effort": "low"}),
        ("openai/m", {"enabled": True}, {"reasoning_effort": "medium"}),
        ("openai/m", {"enabled": False}, {}),
        ("deepseek/m", THINKING, {"thinking": {"type": "enabled"}}),
        ("litellm/m", THINKING, {"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        ("openrouter/anthropic/m", THINKING, {"reasoning": {"max_tokens": 2000}, **cached}),
    ]:
        await run(everywhere, config(http(mock, "web"), model=model, thinkingConfig=thinking))
        assert {k: v for k, v in mock.requests[-1].items() if k not in common} == fields


async def test_a_workflows_task_can_think(server, mock):
    mock.script("Hello")
    inputs = {"llmProvider": "openai", "model": "m", "userInput": "Go", "thinkingTokenLimit": 9000}
    await server.ended(await server.start([task("ask", "LLM_CHAT_COMPLETE", inputs)]))
    assert mock.requests[0]["reasoning_effort"] == "high"


async def test_groq_is_not_sent_its_own_fields_back(everywhere, mock):
    mock.script(reply(calls(("web", {})).message | {"reasoning": "Hm"}), "Done")
    await run(everywhere, config(http(mock, "web"), model="groq/m"))
    assert mock.requests[1]["messages"][1].keys() == {"role", "content", "tool_calls"}


def test_another_formats_thinking_is_not_sent_in_a_chat_completion():
    said = Message("assistant", "Hello", extra={OUTLINE: {"anthropic": {}}})
    body = request_body(ChatRequest("openai", "m", [said]), "127.0.0.1")
    assert body["messages"] == [{"role": "assistant", "content": "Hello"}]

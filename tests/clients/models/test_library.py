"""What every wire format behind the library has in common, each against a loopback server."""

import json
import os
import re
import struct
import zlib
from dataclasses import dataclass, field

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tenuto.clients.http import open_operator_session, open_session
from tenuto.clients.models import ModelError, Models
from tenuto.clients.models.providers import provider_named
from tenuto.model.chat import ChatRequest, Message, ToolSpec

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:Model .* is deprecated")]

KEY = "the-servers-own-key"
MODELS = {
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
    "vertex_ai": "gemini-2.5-flash",
    "openai_responses": "gpt-5",
    "azure_openai": "gpt-5",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "mistral": "mistral-large-latest",
    "cohere": "command-a-03-2025",
}
every_provider = pytest.mark.parametrize("name", MODELS)


@dataclass
class Host:
    url: str = ""
    reply: dict = field(default_factory=dict)
    calls: list = field(default_factory=list)

    async def answer(self, request):
        self.calls.append((request.path_qs, dict(request.headers), await request.json()))
        return web.Response(**self.reply)

    def refuse(self, status, message, **headers):
        body = json.dumps({"message": message, "error": {"code": status, "message": message}})
        self.reply = {"status": status, "text": body, "headers": headers}
        self.reply["content_type"] = "application/json"


@pytest.fixture
async def host():
    host, app = Host(), web.Application()
    app.router.add_post("/{path:.*}", host.answer)
    async with TestServer(app, host="127.0.0.1") as server:
        host.url = f"http://127.0.0.1:{server.port}"
        yield host


@pytest.fixture
async def ask(host, monkeypatch):
    async with open_operator_session() as operators:

        async def ask(name, messages=None, public_only=False, environ=None, **fields):
            provider = provider_named(name)
            environ = {provider.urls[0]: host.url, **(environ or {provider.keys[0]: KEY})}
            for setting, value in environ.items():  # where an SDK would look for itself
                monkeypatch.setenv(setting, value)
            messages = messages or [Message("user", "Hello")]
            request = ChatRequest(name, MODELS[name], messages, [ToolSpec("look")], **fields)
            async with open_session(public_only) as guarded:
                return await Models(operators, environ, guarded).complete(request, "once")

        yield ask


@every_provider
async def test_a_rate_limit_is_left_to_the_caller(ask, host, name):
    host.refuse(429, "Slow down", **{"Retry-After": "7"})
    with pytest.raises(ModelError, match="answered 429: Slow down") as caught:
        await ask(name)
    assert (caught.value.retry, caught.value.retry_after) == (True, 7)
    [(_, headers, _)] = host.calls
    assert KEY in str(headers)
    assert ("once" in headers.values()) == (name != "cohere")


@every_provider
async def test_a_bad_key_is_fatal_and_not_repeated(ask, host, name):
    host.refuse(401, f"{KEY} is wrong")
    with pytest.raises(ModelError, match=r"answered 401: \*\*\* is wrong") as caught:
        await ask(name)
    assert not caught.value.retry


@every_provider
async def test_an_agents_address_gets_no_key(ask, host, name, monkeypatch):
    for setting in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(setting, f"X-Gateway-Key: {KEY}")
    host.refuse(401, "Who are you?")
    with pytest.raises(ModelError, match="answered 401"):
        await ask(name, base_url=f"{host.url}/own")
    [(path, headers, _)] = host.calls
    assert path.startswith("/own/")
    assert KEY not in f"{path} {headers}"


@every_provider
async def test_an_agents_address_must_pass_the_guard(ask, host, name):
    with pytest.raises(ModelError, match=r"Refused to call 127\.0\.0\.1") as caught:
        await ask(name, base_url=host.url, public_only=True)
    assert not caught.value.retry
    assert not host.calls


@every_provider
async def test_a_redirect_is_not_followed(ask, host, name):
    host.refuse(307, "Moved", Location=f"{host.url}/elsewhere")
    with pytest.raises(ModelError, match="a redirect"):
        await ask(name)
    assert len(host.calls) == 1


@every_provider
async def test_a_garbled_reply_is_worth_a_retry(ask, host, name):
    host.reply = {"text": 'data: {"half\n\n', "content_type": "text/event-stream"}
    with pytest.raises(ModelError) as caught:
        await ask(name)
    assert caught.value.retry


def events(*items):
    text = "".join(f"data: {json.dumps(item)}\n\n" for item in items)
    return {"text": text, "content_type": "text/event-stream"}


def aws_events(*items):
    def frame(kind, payload):
        headers = b"".join(
            bytes([len(name)]) + name + b"\x07" + struct.pack(">H", len(value)) + value
            for name, value in [(b":event-type", kind.encode()), (b":message-type", b"event")]
        )
        body = json.dumps(payload).encode()
        start = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        whole = start + struct.pack(">I", zlib.crc32(start)) + headers + body
        return whole + struct.pack(">I", zlib.crc32(whole))

    return {"body": b"".join(frame(*item) for item in items)}


def cohere_call(stage, call):
    return {"type": f"tool-call-{stage}", "index": 0, "delta": {"message": {"tool_calls": call}}}


def block(index, **content):
    return {"contentBlockIndex": index, **content}


CALL = {"id": "abcDEF123", "type": "function", "function": {"name": "look", "arguments": '{"a":1}'}}
TOKENS = {"input_tokens": 5, "output_tokens": 3}
TOOL_CALLS = {
    "mistral": events(
        {
            "id": "1",
            "model": "m",
            "choices": [
                {"index": 0, "delta": {"tool_calls": [CALL]}, "finish_reason": "tool_calls"}
            ],
            "usage": {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8},
        }
    ),
    "cohere": events(
        {"type": "message-start", "id": "1"},
        cohere_call("start", CALL | {"function": {"name": "look", "arguments": ""}}),
        cohere_call("delta", {"function": {"arguments": '{"a":1}'}}),
        {"type": "tool-call-end", "index": 0},
        {
            "type": "message-end",
            "delta": {
                "finish_reason": "TOOL_CALL",
                "usage": {"tokens": TOKENS, "billed_units": TOKENS},
            },
        },
    ),
    "bedrock": aws_events(
        ("messageStart", {"role": "assistant"}),
        ("contentBlockDelta", block(0, delta={"reasoningContent": {"text": "Hm"}})),
        ("contentBlockDelta", block(0, delta={"reasoningContent": {"signature": "signed"}})),
        ("contentBlockStop", block(0)),
        (
            "contentBlockStart",
            block(1, start={"toolUse": {"toolUseId": CALL["id"], "name": "look"}}),
        ),
        ("contentBlockDelta", block(1, delta={"toolUse": {"input": '{"a":1}'}})),
        ("contentBlockStop", block(1)),
        ("messageStop", {"stopReason": "tool_use"}),
        ("metadata", {"usage": {"inputTokens": 5, "outputTokens": 3, "totalTokens": 8}}),
    ),
}


async def tool_round(ask, host, name, **fields):
    host.reply = TOOL_CALLS[name]
    reply = await ask(name, **fields)
    result = Message("tool", "Found", tool_call_id=CALL["id"])
    await ask(name, [Message("user", "Hello"), reply.message, result], **fields)
    return reply


@pytest.mark.parametrize("name", TOOL_CALLS)
async def test_a_tool_round(ask, host, name):
    reply = await tool_round(ask, host, name)
    [call] = reply.message.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("look", {"a": 1})
    assert (reply.finish_reason, reply.prompt_tokens, reply.completion_tokens) == (
        "TOOL_CALLS",
        5,
        3,
    )
    sent = json.dumps(host.calls[1][2]["messages"])
    assert sent.count(CALL["id"]) == 2
    assert "Found" in sent


async def test_bedrock_is_signed_and_gets_its_thinking_back(ask, host):
    environ = {"AWS_ACCESS_KEY_ID": "AKID", "AWS_SECRET_ACCESS_KEY": KEY, "AWS_REGION": "eu-west-1"}
    await tool_round(ask, host, "bedrock", environ=environ, thinking_token_limit=2000)
    _, headers, body = host.calls[1]
    assert headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKID/")
    assert "/eu-west-1/bedrock/" in headers["Authorization"]
    assert body["additionalModelRequestFields"]["thinking"]["budget_tokens"] == 2000
    thinking = body["messages"][1]["content"][0]["reasoningContent"]["reasoningText"]
    assert thinking == {"text": "Hm", "signature": "signed"}
    assert "cachePoint" in json.dumps(body)


@pytest.mark.parametrize("fields", [{"thinking_token_limit": 8192}, {"reasoning_effort": "high"}])
async def test_claude_on_bedrock_thinks_within_a_small_limit(ask, host, fields):
    host.reply = TOOL_CALLS["bedrock"]
    await ask("bedrock", max_tokens=4096, **fields)
    [(_, _, body)] = host.calls
    assert body["inferenceConfig"]["maxTokens"] == 4096
    assert body["additionalModelRequestFields"]["thinking"]["budget_tokens"] == 2048


async def test_an_aws_profile_signs_only_for_the_operators_address(host, monkeypatch, tmp_path):
    profiles = tmp_path / "config"
    profiles.write_text(
        "[profile work]\nregion=eu-north-1\naws_access_key_id=MINE\naws_secret_access_key=s\n"
    )
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(profiles))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    host.reply, address = TOOL_CALLS["bedrock"], {"BEDROCK_BASE_URL": host.url}

    async def ask(stored, **fields):
        request = ChatRequest("bedrock", MODELS["bedrock"], [Message("user", "Hello")], **fields)
        async with open_operator_session() as session:
            await Models(session, address, session).complete(request, "once", stored.get)
        return host.calls[-1][1].get("Authorization")

    assert re.search("Credential=MINE/.*/eu-north-1/bedrock/", await ask({}))
    assert await ask(address) is None
    assert await ask({}, base_url=host.url) is None
    with pytest.raises(ModelError, match="AWS_REGION is a stored secret"):
        await ask({"AWS_REGION": "eu-west-1"})
    monkeypatch.setenv("AWS_PROFILE", "missing")
    with pytest.raises(ModelError, match=r"credentials cannot be read.*missing"):
        await ask({})


async def test_azure_is_called_at_its_v1_api(ask, host):
    host.refuse(404, "No such deployment")
    environ = {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_DEPLOYMENT": "ours"}
    with pytest.raises(ModelError, match="No such deployment"):
        await ask("azure_openai", environ=environ, reasoning_effort="low")
    [(path, _, body)] = host.calls
    assert (path, body["model"], body["store"]) == ("/openai/v1/responses", "ours", False)
    assert body["reasoning"]["effort"] == "low"


@pytest.mark.parametrize(
    ("name", "fields", "problem"),
    [
        ("openai_responses", {"stop_words": ["END"]}, "`stopWords` cannot be used"),
        ("anthropic", {"reasoning_effort": "lots"}, "`reasoningEffort` must be one of"),
        ("cohere", {"thinking_token_limit": 2000}, "is not known to think"),
        ("anthropic", {"thinking_token_limit": 2000, "max_tokens": 1024}, "`maxTokens` must be"),
        ("anthropic", {"thinking_token_limit": 2000, "temperature": 0}, "`temperature` cannot"),
        ("anthropic", {"temperature": 0.5, "top_p": 0.5}, "`topP` cannot"),
        ("openai_responses", {"temperature": 0.2}, "`temperature` cannot"),
        ("gemini", {"presence_penalty": 0.5}, "`presencePenalty` cannot"),
        ("bedrock", {"frequency_penalty": 0.5}, "`frequencyPenalty` cannot"),
        ("mistral", {"top_k": 5}, "`topK` cannot"),
    ],
)
async def test_a_setting_that_cannot_be_honoured_is_refused(ask, host, name, fields, problem):
    with pytest.raises(ModelError, match=problem):
        await ask(name, **fields)
    assert not host.calls

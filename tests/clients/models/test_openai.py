import asyncio
import json
import time
from email.utils import formatdate

import aiohttp
import msgspec
import pytest
from aiohttp import web

from tenuto.clients.http import open_session
from tenuto.clients.models import ModelError, Models, openai
from tenuto.model.chat import ChatRequest, Message, ToolSpec
from tests.support.mock import KEY, Mock, calls, cut_short, failure, reply

HELLO = ChatRequest("OpenAI", "small", [Message("user", "Hello")])


@pytest.fixture
async def mock():
    async with Mock() as mock:
        yield mock


async def complete(environ, request=HELLO, key="key"):
    async with open_session() as session:
        answer = await Models(session, environ, session).complete(request, key)
    msgspec.json.encode(answer)  # whatever came, it can be stored
    return answer


async def answer_to(mock, step):
    mock.script(step)
    return await complete(mock.env)


async def error_from(mock, step):
    with pytest.raises(ModelError) as caught:
        await answer_to(mock, step)
    assert len(mock.requests) == 1
    return caught.value


def events(text):
    return web.Response(body=text.encode(), content_type="text/event-stream")


def stream(*deltas):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
    return events("".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices))


def plain(message):
    choice = {"message": message, "finish_reason": "stop"}
    return web.json_response({"choices": [choice], "usage": None})


def piece(name=None, arguments=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


async def test_only_what_is_set_is_sent(mock):
    mock.script("Hi there")
    answer = await complete(mock.env, key="run:é\n:0")
    assert answer.message == Message("assistant", "Hi there")
    assert (answer.finish_reason, answer.prompt_tokens, answer.completion_tokens) == ("STOP", 10, 5)
    assert mock.requests[0] == {
        "model": "small",
        "messages": [{"role": "user", "content": "Hello"}],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    assert mock.request_headers[0]["Authorization"] == f"Bearer {KEY}"
    assert mock.request_headers[0]["Idempotency-Key"] == "run:%C3%A9%0A:0"


def test_the_token_limit_has_the_name_that_the_host_knows():
    request = msgspec.structs.replace(HELLO, max_tokens=9, temperature=0, reasoning_effort="low")
    own = openai.request_body(request, "api.openai.com")
    other = openai.request_body(request, "127.0.0.1")
    assert own.pop("max_completion_tokens") == other.pop("max_tokens") == 9
    assert own == other
    assert (own["temperature"], own["reasoning_effort"]) == (0, "low")


async def test_unknown_fields_go_back_unchanged(mock):
    call = piece("now", "{}", id="a", type="function", extra_content={"signature": "s"})
    message = {"content": None, "reasoning_content": "Hm", "tool_calls": [call]}
    first = await answer_to(mock, reply(message | {"audio": None}))
    history = [*HELLO.messages, first.message, Message("tool", "noon", tool_call_id="a")]
    mock.script("It is noon")
    await complete(mock.env, ChatRequest("openai", "small", history, [ToolSpec("now")]))
    assert mock.requests[1]["messages"][1] == {"role": "assistant", **message}
    offered = mock.requests[1]["tools"][0]["function"]
    assert offered == {"name": "now", "parameters": {"type": "object", "properties": {}}}


async def test_streamed_reasoning_is_put_back_together(mock):
    def block(**fields):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}

    deltas = [{"reasoning": "a"}, {"reasoning": "b"}, block(text="c"), block(text="d")]
    answer = await answer_to(mock, stream(*deltas, block(signature="s")))
    assert answer.message.extra == {"reasoning": "ab", **block(text="cd", signature="s")}


async def test_bad_calls_come_back_unrepaired(mock):
    answer = await answer_to(mock, calls(("no such!", '{"a": '), finish="length"))
    [call] = answer.message.tool_calls
    assert (call.name, call.arguments, answer.finish_reason) == ("no such!", '{"a": ', "LENGTH")


A, B = '{"n": 1}', '{"n": 2}'
TWO_CALLS = {
    "interleaved": [
        piece("f", A[:3], index=0),
        piece("f", B[:3], index=1),
        piece(None, A[3:], index=0),
        piece(None, B[3:], index=1),
    ],
    "no index": [piece("f", id="a"), piece(None, A), piece("f", id="b"), piece(None, B)],
    "interleaved by id": [
        piece("f", id="a"),
        piece("f", id="b"),
        piece(None, A, id="a"),
        piece(None, B, id="b"),
    ],
    "one index": [piece("f", A, index=0, id="a"), piece("f", B, index=0, id="b")],
    "one index and one id": [piece("f", A, index=0, id="a"), piece("f", B, index=0, id="a")],
    "empty ids": [piece("f", A, id=""), piece("f", B, id="")],
    "name repeated": [
        piece("f", A[:3], index=0),
        piece("f", A[3:], index=0),
        piece("f", "", index=0),
        piece("f", B, index=1),
    ],
    "objects": [piece("f", {"n": 1}, index=0), piece("f", {"n": 2}, index=1)],
}


@pytest.mark.parametrize("case", TWO_CALLS)
async def test_careless_fragments_make_the_right_calls(mock, case):
    answer = await answer_to(mock, stream(*({"tool_calls": [p]} for p in TWO_CALLS[case])))
    assert [(c.name, c.arguments) for c in answer.message.tool_calls] == [("f", A), ("f", B)]


async def test_calls_in_a_plain_reply_are_never_merged(mock):
    answer = await answer_to(mock, plain({"tool_calls": [piece("f"), piece("f")]}))
    assert [(c.name, c.arguments) for c in answer.message.tool_calls] == [("f", "")] * 2


TEXTS = {
    "null": (plain({"content": None, "tool_calls": []}), ""),
    "parts": (plain({"content": [{"type": "text", "text": "a"}, {"text": "b"}]}), "ab"),
    "refusal": (plain({"content": None, "refusal": "No"}), "No"),
    "split emoji": (stream({"content": "\ud83d"}, {"content": "\ude00"}), "😀"),
    "half emoji": (plain({"content": "a\0\ud83d", "note\ud83d": ["\ud83d"]}), "a\0\ufffd"),
    "huge line": (stream({"content": "x" * 2_000_000}), "x" * 2_000_000),
    "comments and CRLF": (
        events(
            ': ping\r\n\r\nevent: chunk\r\ndata:{"choices": [{"finish_reason": "stop",\r\n'
            'data: "delta": {"content": "a\u2028b"}}]}\r\n\r\ndata: [DONE]'
        ),
        "a\u2028b",
    ),
}


@pytest.mark.parametrize("case", TEXTS)
async def test_careless_text_is_read(mock, case):
    step, text = TEXTS[case]
    answer = await answer_to(mock, step)
    assert (answer.message.message, answer.message.tool_calls) == (text, None)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (cut_short("The answer is"), "cut short"),
        (web.json_response({"choices": [{"message": {"content": ""}}]}), "cut short"),
        (events('data: {"choices": [{"del'), "not a chat completion"),
        (events('data: {"error": {"message": "Overloaded"}}\n\n'), "Overloaded"),
        (web.Response(text="<h1>Sign in</h1>", content_type="text/html"), "Sign in"),
        (web.json_response({"choices": []}), "no choices"),
        (web.json_response({"choices": "\ud83d"}), "not a chat completion"),
        (web.Response(text='{"usage":' + "[" * 5000), "not a chat completion"),
        (plain({"tool_calls": ["f"]}), "malformed tool call"),
        (plain({"content": "a", "score": float("nan")}), "cannot be stored"),
        *((failure(status, "Busy"), f"{status}: Busy") for status in (408, 409, 429, 500, 503)),
    ],
)
async def test_passing_faults_may_be_retried(mock, step, cause):
    error = await error_from(mock, step)
    assert error.retry
    assert cause in error.message


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("5", 5), ("0.2", 1), ("-3", 0), ("soon", 0), ("nan", 0), ("inf", 0), ("1e99", 2**31 - 1)],
)
async def test_retry_after_in_seconds(mock, header, seconds):
    error = await error_from(mock, failure(429, headers={"Retry-After": header}))
    assert error.retry_after == seconds


async def test_retry_after_as_a_date(mock):
    date = formatdate(time.time() + 100, usegmt=True)
    error = await error_from(mock, failure(503, headers={"Retry-After": date}))
    assert 90 < error.retry_after <= 100


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (failure(401, f"Wrong key {KEY}"), "401: Wrong key ***"),
        (failure(400, "context_length_exceeded"), "too long for the model's context"),
        (web.Response(status=404, text="Nothing here"), "404: Nothing here"),
        (web.Response(status=307, headers={"Location": "/tool/elsewhere"}), "307"),
        ("x" * 2000, "limit of 1000 bytes"),
    ],
    ids=["key", "context", "text", "redirect", "size"],
)
async def test_lasting_faults_are_fatal(mock, monkeypatch, step, cause):
    monkeypatch.setattr(openai, "MAX_BODY_BYTES", 1000)
    error = await error_from(mock, step)
    assert not error.retry
    assert cause in error.message


async def test_a_stall_may_be_retried(mock, monkeypatch):
    monkeypatch.setattr(openai, "TIMEOUT", aiohttp.ClientTimeout(sock_read=0.2))
    error = await error_from(mock, asyncio.Event().wait)
    assert error.retry
    assert "timed out" in error.message


async def test_a_provider_that_is_down_may_be_retried():
    async with Mock() as gone:
        pass
    with pytest.raises(ModelError, match="Cannot connect") as caught:
        await complete(gone.env)
    assert caught.value.retry


async def test_a_connection_to_llama_cpp_is_not_used_twice():
    ports = []

    async def chat(request):
        ports.append(request.transport.get_extra_info("peername")[1])
        response = web.StreamResponse(headers={"Server": "llama.cpp"})
        await response.prepare(request)
        await response.write(plain({"content": "x" * 2_000_000}).body)
        return response

    async with Mock() as mock, open_session() as session:
        mock.tools["llama"] = chat
        models = Models(session, {"OPENAI_BASE_URL": f"{mock.url}/tool/llama/?version=1"}, session)
        for _ in range(2):
            await models.complete(HELLO, "key")
    assert len(set(ports)) == 2
    call = mock.tool_calls[0]
    assert (call["path"], call["query"]) == ("/tool/llama/chat/completions", {"version": "1"})
    assert "Authorization" not in call["headers"]


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({}, "OPENAI_API_KEY is not set"),
        ({"OPENAI_API_KEY": "two\nlines"}, "OPENAI_API_KEY holds"),
        ({"OPENAI_BASE_URL": "localhost:1"}, "OPENAI_BASE_URL"),
        ({"OPENAI_BASE_URL": "http://127.0.0.1:port"}, "OPENAI_BASE_URL"),
    ],
)
async def test_bad_settings_are_named(environ, cause):
    session = open_session()
    await session.close()  # so that nothing can be dialled
    with pytest.raises(ModelError, match=cause) as caught:
        await Models(session, environ, session).complete(HELLO, "key")
    assert not caught.value.retry

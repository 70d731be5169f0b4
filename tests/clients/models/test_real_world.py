"""What today's services refuse, say and leave out."""

import json

import pytest
from aiohttp import web
from msgspec.structs import replace
from pydantic_ai.exceptions import ModelHTTPError

from tenuto.clients.http import TooLargeError, open_session
from tenuto.clients.models import ContextTooLongError, ModelError, Models, openai
from tenuto.clients.models.inline_reasoning import answer_so_far
from tenuto.clients.models.library.failures import sorted_failure
from tenuto.clients.models.openai_stream import Stream
from tenuto.model.chat import Message, ToolSpec
from tenuto.model.limits import MAX_BODY_BYTES
from tests.clients.models.test_openai import HELLO, answer_to, complete, events, mock  # noqa: F401
from tests.support.mock import USAGE, Mock
from tests.support.wires.responses import Responses
from tests.support.wires.vendor import Turn

# ruff: noqa: F811


def sse(*chunks):
    return "".join(f"data: {c if isinstance(c, str) else json.dumps(c)}\n\n" for c in chunks)


def says(text):
    return {"choices": [{"delta": {"content": text}}]}


@pytest.mark.full
@pytest.mark.parametrize("model", ["gpt-5.6", "gpt-6-sol"])
async def test_tools_go_to_the_responses_api_where_the_model_needs_it(model):
    async with Responses() as responses, Mock() as chat, open_session() as session:

        async def gateway(request):
            to = f"{chat.url}/v1" if request.match_info["rest"] != "responses" else responses.url
            url = f"{to}/{request.match_info['rest']}"
            key = {"Authorization": request.headers["Authorization"]}
            async with session.post(url, json=await request.json(), headers=key) as answer:
                body = await answer.read()
            return web.Response(body=body, status=answer.status, content_type=answer.content_type)

        chat.tools["v1"] = gateway
        models = Models(
            session, responses.env | {"OPENAI_BASE_URL": f"{chat.url}/tool/v1"}, session
        )
        responses.script(Turn(text="One"), Turn(text="Two"))
        request = replace(HELLO, model=model, tools=[ToolSpec("now")], max_tokens=99)
        texts = [(await models.complete(request, "key")).message.message for _ in range(2)]
    assert texts == ["One", "Two"]
    assert len(chat.requests) == 2  # its limit was refused once, and its tools once


async def test_a_gateway_gets_the_token_limit_under_the_name_that_it_asks_for(mock):
    mock.script("One", "Two")
    request = replace(HELLO, model="deployed-reasoner", max_tokens=9)
    async with open_session() as session:
        models = Models(session, mock.env, session)
        for _ in range(2):
            await models.complete(request, "key")
    assert [sent.get("max_completion_tokens") for sent in mock.requests] == [None, 9, 9]
    assert openai.request_body(request, "eu.api.openai.com")["max_completion_tokens"] == 9


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "alias"])
def test_a_gateways_thinking_budget_is_below_the_token_limit(model):
    request = replace(HELLO, model=model, max_tokens=4096, thinking_token_limit=8192)
    assert openai.request_body(request, None, "litellm")["thinking"]["budget_tokens"] == 2048
    assert openai.request_body(request, None, "openrouter")["reasoning"]["max_tokens"] == 2048


def verdict(error):
    return "shorten" if isinstance(error, ContextTooLongError) else error.retry


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        (429, {"code": "insufficient_quota", "message": "Check your plan"}, False),
        (429, {"code": "rate_limit_exceeded", "message": "You exceeded your current quota"}, True),
        (429, {"message": "Request too large for gpt-4o on tokens per min"}, "shorten"),
        (400, {"code": 400, "message": "No such field"}, False),
        (400, {"type": "invalid_request_error", "message": "No such field"}, False),
        (400, {"code": "tool_use_failed", "type": "invalid_request_error"}, True),
        (400, {"message": "This model's maximum prompt length is 131072"}, "shorten"),
        (500, {"message": "Context length exceeded"}, "shorten"),
        (502, {"code": "502", "message": "Upstream is down"}, True),
    ],
)
async def test_an_error_is_judged_by_what_it_says_wherever_it_arrives(
    mock, status, error, expected
):
    body = {"error": error}
    in_stream = events(sse(says("Th"), body))
    for step in web.json_response(body, status=status), web.json_response(body), in_stream:
        with pytest.raises(ModelError) as caught:
            await answer_to(mock, step)
        assert verdict(caught.value) == expected
    for code in status, 200:
        assert verdict(sorted_failure(ModelHTTPError(code, "m", body), [])) == expected


@pytest.mark.parametrize(("limit", "reason"), [(None, "STOP"), (5, "LENGTH")])
async def test_a_whole_reply_needs_no_finish_reason(mock, limit, reason):
    plain = {"choices": [{"message": {"content": "Hi"}}], "usage": USAGE}
    mock.script(events(sse(says("Hi"), {"usage": USAGE}, "[DONE]")), web.json_response(plain))
    for _ in range(2):
        answer = await complete(mock.env, replace(HELLO, max_tokens=limit))
        assert (answer.message.message, answer.finish_reason) == ("Hi", reason)


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ('\n<think>Is it {"town":"Oslo"}?</think>\n\n{"town":"Turku"}', '{"town":"Turku"}'),
        ("Hm.\n</think>\n\nTurku", "Turku"),
        ("<think>Cut off", ""),
        ("Write <think>a</think> first", None),
        ("So:\n```\n</think>\n\n```", None),
    ],
)
async def test_inline_reasoning_is_not_the_answer_but_goes_back(mock, written, answer):
    said = (await answer_to(mock, written)).message
    assert said.message == (written if answer is None else answer)
    mock.script("Yes")
    await complete(mock.env, replace(HELLO, messages=[*HELLO.messages, said, Message("user", "?")]))
    assert mock.requests[1]["messages"][1] == {"role": "assistant", "content": written}


async def test_live_text_never_shows_inline_reasoning(mock):
    written, offered = " <think>Hm</think>\nHi", []
    assert {answer_so_far(written[:end]) for end in range(len(written) + 1)} == {"", "H", "Hi"}
    mock.script(written)
    async with open_session() as session:
        await Models(session, mock.env, session).complete(HELLO, "key", offer_text=offered.append)
    assert offered[0]() == "Hi"


def test_the_size_limit_counts_content():
    stream = Stream("openai", MAX_BODY_BYTES)
    chunk = sse(says("word") | {"id": "x" * 260}).encode()
    assert len(chunk) * 110_000 > MAX_BODY_BYTES
    for _ in range(110):
        stream.add(chunk * 1000)
    stream.add(b"data: [DONE]")
    assert stream.ended().reply().message.message == "word" * 110_000


@pytest.mark.parametrize("part", [sse(says("x" * 300)), "x" * 300, ": ping\n\n" * 300])
def test_an_endless_stream_is_refused(part):
    stream = Stream("openai", 1000)
    with pytest.raises(TooLargeError):
        for _ in range(4):
            stream.add(part.encode())

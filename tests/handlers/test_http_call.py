import asyncio
from types import SimpleNamespace

import msgspec
import pytest
from aiohttp import web

from tenuto.clients.http import open_session
from tenuto.handlers.http_call import HttpCall
from tenuto.model.limits import LIMITS
from tenuto.model.tasks import Task, TaskStatus
from tests.support.mock import Mock


@pytest.fixture
async def mock():
    async with Mock() as mock:
        yield mock


async def run(data):
    async with open_session() as session:
        task = Task("task", "HTTP", "run", input_data=data)
        result = await HttpCall(session).run(task, SimpleNamespace(idempotency_key="run:é:0"))
    msgspec.json.encode(result)  # whatever came, it can be stored
    return result


async def call(mock, path="", **fields):
    return await run({"uri": f"{mock.url}/tool/t{path}", "method": "GET", **fields})


async def test_a_request_and_its_response(mock):
    headers = [("X-Tag", "a"), ("X-Tag", "b")]
    mock.tools["t"] = lambda _: web.json_response({"id": 7}, status=201, headers=headers)
    request = {"uri": f"{mock.url}/tool/t?q=1", "method": "post", "body": {"a": 1}}
    result = await run({"http_request": request | {"accept": ["a/b", "c/d"], "headers": {"N": 2}}})
    response = result.output_data["response"]
    assert result.status == TaskStatus.COMPLETED
    assert response.pop("headers")["X-Tag"] == ["a", "b"]
    assert response == {"statusCode": 201, "reasonPhrase": "Created", "body": {"id": 7}}
    [sent] = mock.tool_calls
    assert (sent["method"], sent["query"], sent["body"]) == ("POST", {"q": "1"}, {"a": 1})
    expected = {"Accept": "a/b, c/d", "Content-Type": "application/json", "N": "2"}
    assert sent["headers"].items() >= (expected | {"Idempotency-Key": "run:%C3%A9:0"}).items()


async def test_the_users_headers_win(mock):
    headers = {"idempotency-key": "mine", "content-type": "application/x-www-form-urlencoded"}
    mock.tools["t"] = lambda request: request.headers.getall("Idempotency-Key")
    result = await call(mock, method="PUT", headers=headers, body={"a": "b c", "n": 1})
    assert result.output_data["response"]["body"] == ["mine"]
    assert mock.tool_calls[0]["body"] == "a=b+c&n=1"


async def test_escapes_reach_the_server_as_they_are(mock):
    await call(mock, "/%2E%2E/a%2Fb/é d?q=%26 x#fragment")
    assert mock.tool_calls[0]["path"] == "/tool/t/%2E%2E/a%2Fb/%C3%A9%20d"
    assert mock.tool_calls[0]["query"] == {"q": "& x"}


@pytest.mark.parametrize(
    ("sent", "charset", "body"),
    [
        (b"caf\xe9", "latin-1", "café"),
        (b"caf\xe9", "nonsense", "caf\ufffd"),
        (b'\xef\xbb\xbf["\\ud83d"]', "utf-8", ["\ufffd"]),
        (b"NaN", "utf-8", "NaN"),
    ],
)
async def test_any_body_can_be_stored(mock, sent, charset, body):
    mock.tools["t"] = lambda _: web.Response(body=sent, content_type="text/plain", charset=charset)
    assert (await call(mock)).output_data["response"]["body"] == body


@pytest.mark.parametrize(("method", "status"), [("GET", 200), ("POST", 307)])
async def test_only_a_get_follows_redirects(mock, method, status):
    mock.tools["t"] = lambda _: web.Response(status=307, headers={"Location": "/tool/other"})
    assert (await call(mock, method=method)).output_data["response"]["statusCode"] == status


async def test_a_refusal_fails_with_its_response_and_no_secret_in_the_reason(mock):
    mock.tools["t"] = lambda _: web.Response(status=403, text="Bad token hunter2")
    result = await call(mock, headers={"Authorization": "Bearer hunter2"})
    assert result.status == TaskStatus.FAILED
    assert result.reason_for_incompletion == "HTTP 403: Bad token ***"
    assert result.output_data["response"]["statusCode"] == 403


@pytest.mark.parametrize(
    ("tool", "timeout", "cause"),
    [
        (lambda _: asyncio.Event().wait(), 50, "timed out"),
        (lambda request: request.transport.close(), 0, "connection was lost"),
        (lambda _: web.Response(status=302, headers={"Location": "/tool/t"}), 0, "redirects"),
    ],
)
async def test_a_network_fault_fails(mock, tool, timeout, cause):
    mock.tools["t"] = tool
    result = await call(mock, readTimeOut=timeout)
    assert result.status == TaskStatus.FAILED
    assert cause in result.reason_for_incompletion


async def test_an_oversized_reply_is_terminal(mock):
    mock.tools["t"] = lambda _: web.Response(body=b"x" * (LIMITS.tool_result_bytes + 1))
    result = await call(mock)
    assert result.status == TaskStatus.FAILED_WITH_TERMINAL_ERROR
    assert str(LIMITS.tool_result_bytes + 1) in result.reason_for_incompletion
    assert str(LIMITS.tool_result_bytes) in result.reason_for_incompletion


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"uri": None}, "uri"),
        ({"uri": "ftp://127.0.0.1/"}, "http://"),
        ({"uri": "http://127.0.0.1:port/"}, "port"),
        ({"method": None}, "method"),
        ({"method": "GET /"}, "method"),
        ({"readTimeOut": "long"}, "readTimeOut"),
        ({"headers": {"X-Key": "hunter2\r\nX: y"}}, "X-Key"),
        ({"headers": {"X-Key: hunter2": ""}}, "name"),
        ({"headers": {"Content-Length": "hunter2"}, "body": "a"}, "Content-Length"),
    ],
)
async def test_bad_input_is_terminal_and_named(mock, fields, cause):
    result = await call(mock, **fields)
    assert result.status == TaskStatus.FAILED_WITH_TERMINAL_ERROR
    assert cause in result.reason_for_incompletion
    assert "hunter2" not in result.reason_for_incompletion
    assert mock.tool_calls == []

"""A reply that drips is given up, whoever sends it."""

import asyncio
import json

import pytest
from aiohttp import web

from tenuto.clients import progress, rest
from tenuto.clients.http import open_operator_session
from tenuto.handlers import http_call
from tenuto.handlers.agent import a2a
from tenuto.model.errors import UnavailableError
from tests.support.agents import config, http, results, run
from tests.support.api import task
from tests.support.mock import calls
from tests.support.servers import Server

ONE_SECOND = {"responseTimeoutSeconds": 1, "retryCount": 0}
TIMED_OUT = "Timed out after 1 s (responseTimeoutSeconds)"
WIRES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "openai_responses": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "gemini": ("GEMINI_BASE_URL", "GEMINI_API_KEY"),
    "bedrock": ("BEDROCK_BASE_URL", "AWS_BEARER_TOKEN_BEDROCK"),
    "mistral": ("MISTRAL_BASE_URL", "MISTRAL_API_KEY"),
    "cohere": ("COHERE_BASE_URL", "COHERE_API_KEY"),
}


def event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def streaming(*parts, then=b": ping\n\n"):
    """A mock's tool that sends these parts, and then that one for ever."""

    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        unsent = iter(parts)
        while part := next(unsent, then):
            await response.write(part)
            await asyncio.sleep(0.02)
        return response

    return answer


@pytest.fixture
def drip(mock):
    mock.tools["drip"] = streaming()
    return f"{mock.url}/tool/drip"


def model_at(url, provider="openai"):
    address, key = WIRES[provider]
    return {address: url, key: "key"}


def chat(provider="openai", **policy):
    inputs = {"llmProvider": provider, "model": "test", "userInput": "Hello"}
    return task("ask", "LLM_CHAT_COMPLETE", inputs, taskDefinition=policy)


async def only_task(server, spec):
    (only,) = (await server.ended(await server.start([spec])))["tasks"]
    return only["status"], only.get("reasonForIncompletion", "")


async def test_a_response_timeout_ends_each_kind_of_call(server, drip):
    kinds = {
        "HTTP": {"uri": drip, "method": "GET"},
        "LIST_MCP_TOOLS": {"mcpServer": drip},
        "CALL_MCP_TOOL": {"mcpServer": drip, "method": "add"},
        "LIST_API_TOOLS": {"specUrl": drip},
        "AGENT": {"agentUrl": drip, "text": "Hello"},
        "GET_AGENT_CARD": {"agentUrl": drip},
        "CANCEL_AGENT": {"agentUrl": drip, "taskId": "remote"},
    }
    specs = (task("call", kind, given, taskDefinition=ONE_SECOND) for kind, given in kinds.items())
    ends = await asyncio.gather(*(only_task(server, spec) for spec in specs))
    assert ends[:4] == [("TIMED_OUT", TIMED_OUT)] * 4
    assert [(status, "timed out" in reason) for status, reason in ends[4:]] == [
        ("FAILED", True)
    ] * 3


async def test_an_http_task_has_a_deadline_with_no_setting(server, drip, monkeypatch):
    monkeypatch.setattr(http_call, "CALL_SECONDS", 1)
    spec = task("call", "HTTP", {"uri": drip, "method": "GET", "readTimeOut": 0})
    assert await only_task(server, spec) == ("TIMED_OUT", TIMED_OUT)


async def test_a_tool_that_timed_out_is_not_made_again_and_the_model_is_told(server, mock, drip):
    await server.post("/metadata/taskdefs", [{"name": "drip", "responseTimeoutSeconds": 1}])
    mock.script(calls(("drip", {})), "Done")
    assert (await run(server, config(http(mock, "drip"))))["status"] == "COMPLETED"
    assert TIMED_OUT in results(mock.requests[-1])[0]["error"]
    assert len(mock.tool_calls) == 1


async def test_an_agents_model_call_times_out_and_is_retried_as_defined(db, mock, drip):
    defined = ONE_SECOND | {"name": "LLM_CHAT_COMPLETE", "retryCount": 1, "retryDelaySeconds": 0}
    async with Server(db, model_at(drip)) as server:
        await server.post("/metadata/taskdefs", [defined])
        status = await run(server, config())
    assert (status["status"], status["reasonForIncompletion"]) == ("FAILED", TIMED_OUT)
    assert len(mock.tool_calls) == 2


@pytest.mark.parametrize("provider", WIRES)
async def test_pings_do_not_keep_a_model_call_alive(db, mock, drip, monkeypatch, provider):
    if provider == "gemini":  # its SDK fails at once on a comment
        mock.tools["drip"] = streaming(then=b"\n")
    monkeypatch.setattr(progress, "LONGEST_STALL_SECONDS", 0.1)
    async with Server(db, model_at(drip, provider)) as server:
        status, reason = await only_task(server, chat(provider, retryCount=0))
    assert status == "FAILED" and "timed out waiting for the reply" in reason


@pytest.mark.full
@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
async def test_a_response_timeout_interrupts_a_vendors_sdk(db, mock, drip, provider):
    async with Server(db, model_at(drip, provider)) as server:
        while not mock.tool_calls:  # the first second may go on importing the SDK
            ending = await only_task(server, chat(provider, **ONE_SECOND))
            assert ending == ("TIMED_OUT", TIMED_OUT)


async def test_a_model_that_is_writing_outlasts_the_limit_on_a_stall(db, mock, drip, monkeypatch):
    monkeypatch.setattr(progress, "LONGEST_STALL_SECONDS", 0.1)
    words = (event({"choices": [{"delta": {"content": f"{n} "}}]}) for n in range(15))
    stop = event({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    mock.tools["drip"] = streaming(*words, stop, then=None)
    async with Server(db, model_at(drip)) as server:
        assert await only_task(server, chat(retryCount=0)) == ("COMPLETED", "")


@pytest.mark.parametrize(
    "ping", [b"\n", b" ", b'event: ping\ndata: {"type": "ping"}\n\n', event({"choices": []})]
)
def test_what_counts_as_a_ping(monkeypatch, ping):
    monkeypatch.setattr(progress, "LONGEST_STALL_SECONDS", -1)
    watched = progress.Progress()
    watched.note(event({"choices": []}))
    with pytest.raises(TimeoutError):
        watched.note(ping)


async def test_polling_takes_over_from_an_agents_stream_of_pings(server, mock, drip, monkeypatch):
    monkeypatch.setattr(a2a, "QUIET_STREAM_SECONDS", 0.1)

    def remote(state):
        return {"result": {"kind": "task", "id": "t", "contextId": "c", "status": {"state": state}}}

    async def agent(request):
        if (await request.json())["method"] == "tasks/get":
            return remote("completed")
        return await streaming(event(remote("working")))(request)

    mock.tools["drip"] = agent
    inputs = {"agentUrl": drip, "text": "Hello", "streaming": True, "pollIntervalSeconds": 1}
    assert await only_task(server, task("call", "AGENT", inputs)) == ("COMPLETED", "")


async def test_a_worker_gives_up_on_a_server_that_drips(drip, monkeypatch):
    monkeypatch.setattr(rest, "CALL_SECONDS", 0.1)
    async with open_operator_session() as session:
        with pytest.raises(UnavailableError, match="timed out"):
            await rest.Rest(session, f"{drip}/api").call("GET", "tasks")

"""A model provider and some HTTP tools, on loopback, in the test's own event loop.

    async with Mock() as mock:
        mock.script(calls(("weather", {"city": "Oslo"})), "It is raining.")

A step is a str (the final text), `calls`, `reply`, `failure`, `cut_short`, a `web.Response` to send
as it is, or a callable (sync or async, given the request's body if it takes one) returning a step.

The provider is strict. A request that a strict provider would refuse, or that nothing was scripted
for, gets a 400 and fails the test when the context is left.
"""

import asyncio
import inspect
import itertools
import json
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from tests.support.tool_rules import openai_problems

KEY = "sk-mock-key"
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}

_FUNCTION_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_REASONING_MODEL = re.compile(r"o\d|gpt-[56]|deployed-reasoner")
_call_numbers = itertools.count(1)


@dataclass(frozen=True)
class _Reply:
    message: dict
    finish: str | None


@dataclass(frozen=True)
class _Failure:
    status: int
    message: str
    headers: dict | None


def reply(message, finish=None):
    """The assistant's message exactly as given."""
    finish = finish or ("tool_calls" if message.get("tool_calls") else "stop")
    return _Reply({"role": "assistant", **message}, finish)


def calls(*wanted, finish="tool_calls"):
    """One turn of tool calls, each a name and its arguments: a dict, or text to send as it is."""
    tool_calls = [
        {
            "id": f"mock_{next(_call_numbers)}",
            "type": "function",
            "function": {"name": name, "arguments": _json_text(arguments)},
        }
        for name, arguments in wanted
    ]
    return reply({"content": None, "tool_calls": tool_calls}, finish)


def failure(status, message="Something went wrong", headers=None):
    return _Failure(status, message, headers)


def cut_short(text):
    """A reply that ends with no finish reason."""
    return _Reply({"role": "assistant", "content": text}, None)


def texts(request):
    return [message["content"] for message in request["messages"]]


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


class Mock:
    route = "/v1/chat/completions"

    def __init__(self):
        self._serving = set()
        self._errors = []
        self.reset()

    def reset(self):
        self.requests = []  # the body of each chat request
        self.request_headers = []  # and its headers
        self.tool_calls = []  # dicts of name, method, path (still encoded), query, body, headers
        self.tools = {}  # name: async fn(request) -> web.Response or JSON
        self.brain = None  # fn(body) -> step, asked when no scripted step is left
        self.violations = []
        self._steps = deque()

    def script(self, *steps):
        self._steps.extend(steps)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**30, middlewares=[self._supervise])
        app.router.add_post(self.route, self._chat)
        app.router.add_route("*", "/tool/{name}", self._tool)
        app.router.add_route("*", "/tool/{name}/{rest:.*}", self._tool)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}
        return self

    async def __aexit__(self, *_):
        for held in self._serving:
            held.cancel()
        await self._runner.cleanup()
        if self._errors:
            raise self._errors[0]
        if self.violations:
            raise AssertionError(f"The mock provider refused requests: {self.violations}")

    @web.middleware
    async def _supervise(self, request, handler):
        """Keep hold of requests in flight, and of errors in a test's own callbacks."""
        task = asyncio.current_task()
        self._serving.add(task)
        try:
            return await handler(request)
        except web.HTTPException:
            raise
        except ConnectionError:  # the caller was cancelled or killed
            return web.Response(status=499)
        except Exception as error:
            self._errors.append(error)
            return _error(400, f"The mock itself failed: {error!r}")
        finally:
            self._serving.discard(task)

    async def _tool(self, request):
        body = await request.text() or None
        with suppress(ValueError, TypeError):
            body = json.loads(body)
        call = {
            "name": request.match_info["name"],
            "method": request.method,
            "path": request.rel_url.raw_path,
            "query": dict(request.query),
            "body": body,
            "headers": dict(request.headers),
        }
        self.tool_calls.append(call)
        tool = self.tools.get(call["name"])
        answer = await _settled(tool(request)) if tool else call
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

    async def _chat(self, request):
        body = json.loads(await request.read())
        self.requests.append(body)
        self.request_headers.append(request.headers)
        if refusal := _reasoning_models_refusal(body):  # a client is meant to act on these
            return _error(400, refusal)
        problems = list(_problems(body))
        if not (problems or self._steps or self.brain):
            problems = [f"nothing is scripted for request {len(self.requests)}"]
        if problems:
            self.violations += problems
            return _error(400, "; ".join(problems))
        step = self._steps.popleft() if self._steps else self.brain
        while callable(step):
            step = await _settled(step(body) if _takes_an_argument(step) else step())
        if isinstance(step, web.StreamResponse):
            return step
        if isinstance(step, _Failure):
            return _error(step.status, step.message, step.headers)
        if isinstance(step, str):
            step = reply({"content": step})
        if body.get("stream"):
            return await _stream(request, step, body.get("stream_options", {}))
        choice = {"index": 0, "message": step.message, "finish_reason": step.finish}
        return web.json_response({"choices": [choice], "usage": USAGE})


async def _settled(value):
    return await value if inspect.isawaitable(value) else value


def _takes_an_argument(function):
    return any(p.default is p.empty for p in inspect.signature(function).parameters.values())


def _json_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _error(status, message, headers=None):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


async def _stream(request, step, options):
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in _deltas(step.message)]
    if step.finish:
        events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": step.finish}]})
        if options.get("include_usage"):
            events.append({"choices": [], "usage": USAGE})
        events.append("[DONE]")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for event in events:
        await response.write(f"data: {_json_text(event)}\n\n".encode())
    return response


def _deltas(message):
    yield {key: value for key, value in message.items() if key not in ("content", "tool_calls")}
    for piece in _halves(message.get("content")):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function", {})
        first, *rest = _halves(function.get("arguments"))
        opening = {"index": index, **call, "function": {**function, "arguments": first}}
        yield {"tool_calls": [opening]}
        for piece in rest:
            yield {"tool_calls": [{"index": opening["index"], "function": {"arguments": piece}}]}


def _halves(value):
    if not isinstance(value, str):
        return [value]
    return [value[: len(value) // 2], value[len(value) // 2 :]]


def _reasoning_models_refusal(body):
    model = body.get("model") or ""
    if not _REASONING_MODEL.match(model):
        return None
    if "max_tokens" in body:
        return "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    reasons = body.get("reasoning_effort") != "none"
    if body.get("tools") and reasons and model.startswith(("gpt-5.6", "gpt-6")):
        return f"Function tools are not supported for {model} here. Use /v1/responses."
    if body.get("temperature", 1) != 1 and reasons:
        return "'temperature' supports only the default (1) with this model."
    return None


def _problems(body):
    """Every reason that a strict provider would have to refuse this request."""
    if not body.get("model"):
        yield "no model is named"
    if not body.get("messages"):
        yield "there are no messages"
    if "tools" in body and not body["tools"]:
        yield "the list of tools is empty"
    offered = set()
    for tool in body.get("tools") or ():
        name = tool["function"]["name"]
        if not _FUNCTION_NAME.fullmatch(name) or name in offered:
            yield f"bad or repeated tool name {name!r}"
        if tool["function"].get("parameters", {}).get("type") != "object":
            yield f"the parameters of {name} are not an object schema"
        offered.add(name)
    yield from openai_problems([tool["function"] for tool in body.get("tools") or ()])
    yield from _history_problems(body.get("messages") or ())


def _history_problems(messages):
    seen, unanswered = set(), set()
    for message in messages:
        role, content = message.get("role"), message.get("content")
        if role not in ("system", "user", "assistant", "tool"):
            yield f"unknown role {role!r}"
        if role != "assistant" and not isinstance(content, str | list):
            yield f"a {role} message has no content"
        if role == "tool":
            call_id = message.get("tool_call_id")
            if call_id not in unanswered:
                yield f"a result for unknown or already answered call {call_id!r}"
            unanswered.discard(call_id)
            continue
        if unanswered:
            yield f"unanswered calls {sorted(unanswered)}"
            unanswered.clear()
        if role == "assistant" and not (content or message.get("tool_calls")):
            yield "an assistant message has neither content nor calls"
        if message.get("tool_calls") == []:
            yield "a list of tool calls is empty"
        for call in message.get("tool_calls") or ():
            call_id = call.get("id") or ""
            if not call_id or call_id in seen:
                yield f"missing or duplicate call id {call_id!r}"
            seen.add(call_id)
            unanswered.add(call_id)
            yield from _call_problems(call_id, call["function"])
    if unanswered:
        yield f"unanswered calls {sorted(unanswered)}"


def _call_problems(call_id, function):
    if len(call_id) > 40:  # OpenAI's limit
        yield f"call id {call_id!r} is longer than 40 characters"
    if not _FUNCTION_NAME.fullmatch(function.get("name") or ""):
        yield f"bad function name {function.get('name')!r}"
    arguments = None
    with suppress(ValueError, TypeError):
        arguments = json.loads(function.get("arguments"))
    if not isinstance(arguments, dict):
        yield f"the arguments of call {call_id!r} are not a JSON object"

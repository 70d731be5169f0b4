"""A scripted model and one HTTP tool, in a process of their own: `python -m bench.model PORT`.

A prompt is a number of turns. The model calls the agent's first tool that often, and then answers
with the sum of the results, so a result that is lost or counted twice shows in the answer.
"""

import asyncio
import json
import sys
from collections import Counter
from typing import Any

from aiohttp import web

from bench.peers.protocol import STREAMED

WORD, WORDS = "word ", 299  # with the total, a streamed answer has 300 pieces
PADDING = "x" * 1000
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
ENVELOPE = {"id": "bench", "object": "chat.completion", "created": 1, "model": "bench"}

counts: Counter[str] = Counter()
holds: dict[int, asyncio.Event] = {}  # by the number of tool results in a request


def doubled(number: int) -> dict[str, Any]:
    return {"doubled": 2 * number, "padding": PADDING}


def answer_after(turns: int) -> str:
    return f"Total: {turns * (turns + 1)}"


def _reply(body: dict[str, Any], prompt: str) -> tuple[dict[str, Any], str]:
    turns = int(prompt.rpartition("\n")[2])  # Conductor puts recent tool results above it
    results = [json.loads(m["content"]) for m in body["messages"] if m["role"] == "tool"]
    if len(results) == turns:
        return {"content": f"Total: {sum(map(_doubled_in, results))}"}, "stop"
    name, arguments = body["tools"][0]["function"]["name"], json.dumps({"n": len(results) + 1})
    function = {"name": name, "arguments": arguments}
    call = {"index": 0, "id": f"c{len(results)}", "type": "function", "function": function}
    return {"tool_calls": [call]}, "tool_calls"


def _doubled_in(result: dict[str, Any]) -> int:
    """An HTTP tool's result comes wrapped in its response."""
    return int((result["response"]["body"] if "response" in result else result)["doubled"])


async def chat(request: web.Request) -> web.StreamResponse:
    counts["model"] += 1
    body = await request.json()
    if holds and (released := holds.get(sum(m["role"] == "tool" for m in body["messages"]))):
        counts["held"] += 1
        await released.wait()
    prompt = next(m["content"] for m in body["messages"] if m["role"] == "user")
    message, finish = _reply(body, prompt)
    part = "delta" if body.get("stream") else "message"
    choice = {"index": 0, part: {"role": "assistant", **message}, "finish_reason": finish}
    reply = ENVELOPE | {"choices": [choice], "usage": USAGE}
    if part == "message":
        return web.json_response(reply)
    events = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"
    if finish == "stop" and prompt.startswith(STREAMED):
        return await _after_words(request, events)
    return web.Response(text=events, content_type="text/event-stream")


async def _after_words(request: web.Request, ending: str) -> web.StreamResponse:
    """Each word is an event and a write of its own, as a provider's tokens are."""
    choice = {"index": 0, "delta": {"content": WORD}, "finish_reason": None}
    word = f"data: {json.dumps(ENVELOPE | {'choices': [choice]})}\n\n".encode()
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    for _ in range(WORDS):
        await reply.write(word)
    await reply.write_eof(ending.encode())
    return reply


async def double(request: web.Request) -> web.Response:
    counts["tool"] += 1
    return web.json_response(doubled((await request.json())["n"]))


async def hold(request: web.Request) -> web.Response:
    """Answer no request that has this many tool results, until `release`."""
    holds[await request.json()] = asyncio.Event()
    return web.Response()


async def release(_: web.Request) -> web.Response:
    while holds:
        holds.popitem()[1].set()
    return web.Response()


async def report(_: web.Request) -> web.Response:
    return web.json_response(counts)


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    app.router.add_post("/double", double)
    app.router.add_put("/hold", hold)
    app.router.add_delete("/hold", release)
    app.router.add_get("/health", report)
    port = int(sys.argv[1])
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None, shutdown_timeout=1)

"""A scripted model and one HTTP tool, in a process of their own: `python -m bench.model PORT`.

A prompt is a number of turns. The model calls the agent's first tool that often, and then answers
with the sum of the results, so a result that is lost or counted twice shows in the answer.
"""

import json
import sys
from collections import Counter
from typing import Any

from aiohttp import web

PADDING = "x" * 1000

counts: Counter[str] = Counter()


def doubled(number: int) -> dict[str, Any]:
    return {"doubled": 2 * number, "padding": PADDING}


def answer_after(turns: int) -> str:
    return f"Total: {turns * (turns + 1)}"


def _reply(body: dict[str, Any]) -> tuple[dict[str, Any], str]:
    turns = next(int(m["content"]) for m in body["messages"] if m["role"] == "user")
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


async def chat(request: web.Request) -> web.Response:
    counts["model"] += 1
    body = await request.json()
    message, finish = _reply(body)
    part = "delta" if body.get("stream") else "message"
    choice = {"index": 0, part: {"role": "assistant", **message}, "finish_reason": finish}
    if part == "message":
        return web.json_response({"choices": [choice]})
    events = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
    return web.Response(text=events, content_type="text/event-stream")


async def double(request: web.Request) -> web.Response:
    counts["tool"] += 1
    return web.json_response(doubled((await request.json())["n"]))


async def report(_: web.Request) -> web.Response:
    return web.json_response(counts)


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    app.router.add_post("/double", double)
    app.router.add_get("/health", report)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)

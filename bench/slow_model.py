"""A model that streams a word a second: `python -m bench.slow_model CROWD PORT`.

No answer ends until CROWD of them have been open at once. Each ends with its prompt and its own
length, so a piece that is lost, repeated or given to the wrong run shows.
"""

import asyncio
import json
import resource
import sys
from collections import Counter

import uvloop
from aiohttp import web

LEAST_WORDS = 25
WORD = "word "

counts: Counter[str] = Counter()


def answer_of(prompt: str, words: int) -> str:
    return WORD * words + _ending(prompt, words)


def _ending(prompt: str, words: int) -> str:
    return f"({words} for {prompt})"


def _event(text: str, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


async def chat(request: web.Request) -> web.StreamResponse:
    prompt = (await request.json())["messages"][-1]["content"]
    counts["model"] += 1
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    words, word = 0, _event(WORD)
    while words < LEAST_WORDS or counts["model"] < int(sys.argv[1]):
        await reply.write(word)
        words += 1
        await asyncio.sleep(1)
    await reply.write(_event(_ending(prompt, words), "stop") + b"data: [DONE]\n\n")
    return reply


async def report(_: web.Request) -> web.Response:
    return web.json_response(counts)


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    app.router.add_get("/health", report)
    port, loop = int(sys.argv[2]), uvloop.new_event_loop()
    web.run_app(
        app, host="127.0.0.1", port=port, backlog=4096, print=None, access_log=None, loop=loop
    )

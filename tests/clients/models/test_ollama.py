"""Ollama's context window, against a server that tells it only for a loaded model."""

import json

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support import agents
from tests.support.servers import Server

WINDOW = 4096


class Ollama:
    def __init__(self):
        self.loaded, self.prompts = [], []
        self.app = web.Application()
        self.app.router.add_get("/api/ps", self._list)
        self.app.router.add_post("/api/generate", self._load)
        self.app.router.add_post("/v1/chat/completions", self._chat)

    async def _list(self, _request):
        return web.json_response({"models": self.loaded})

    async def _load(self, request):
        name = (await request.json())["model"]
        self.loaded = [{"model": f"{name}:latest", "context_length": WINDOW}]
        return web.json_response({"done": True, "done_reason": "load"})

    async def _chat(self, request):
        """It takes a prompt of any length, and has unloaded the model by the next call."""
        self.loaded = []
        self.prompts.append(json.dumps((await request.json())["messages"]))
        call = {"id": "1", "function": {"name": "read", "arguments": "{}"}}
        message = {"content": "Done"} if self.prompts[1:] else {"tool_calls": [call]}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})


async def test_a_history_is_condensed_to_the_window_and_what_cannot_be_is_refused(db):
    ollama, agent = Ollama(), agents.config(agents.worker("read"), model="ollama/qwen3")
    async with (
        TestServer(ollama.app, host="127.0.0.1") as host,
        Server(db, {"OLLAMA_HOST": f"127.0.0.1:{host.port}"}) as server,
    ):
        id = await agents.start(server, agent)
        await server.report(await server.poll("read"), output={"text": "word " * WINDOW})
        condensed = await agents.ended(server, id)
        refused = await agents.run(server, agent | {"instructions": "word " * WINDOW})

    assert condensed["output"]["result"] == "Done"
    assert "OLLAMA_CONTEXT_LENGTH" in refused["reasonForIncompletion"]
    assert [len(prompt) // 4 < WINDOW for prompt in ollama.prompts] == [True, True]

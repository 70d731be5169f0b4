"""A model that writes only what the test dictates, and a reader that keeps each run's text."""

import asyncio
import json
from collections import defaultdict

from aiohttp import web


class Dictation:
    """A step of the mock's."""

    def __init__(self, *pieces):
        self._choices = asyncio.Queue()
        self.reached = asyncio.Event()
        self.say(*pieces)

    def say(self, *pieces):
        for piece in pieces:
            self._choices.put_nowait({"delta": {"content": piece}})

    def end(self, reason="stop"):
        """With no reason, the reply is cut short."""
        self._choices.put_nowait({"delta": {}, "finish_reason": reason})
        self._choices.put_nowait(None)

    def __call__(self):
        self.reached.set()
        return web.Response(body=self._events(), content_type="text/event-stream")

    async def _events(self):
        while choice := await self._choices.get():
            yield f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


class Screen:
    def __init__(self, id):
        self.id, self.events, self.texts = id, [], defaultdict(str)
        self._last_id = 0

    async def connect(self, server):
        url = f"{server.url}/api/agent/stream/{self.id}?deltas=true"
        self.response = await server.http.get(url, headers={"Last-Event-ID": str(self._last_id)})
        return self

    async def shows(self, text):
        await self._read_until(lambda: text in self.texts.values())

    async def answer(self):
        await self._read_until(lambda: self.events and self.events[-1]["type"] in ("done", "error"))
        return self.texts[self.id]

    def of_type(self, type):
        return [event for event in self.events if event["type"] == type]

    async def _read_until(self, check):
        async with asyncio.timeout(30):
            while not check():
                line = await self.response.content.readline()
                assert line, self.events
                if line.startswith(b"id:"):
                    self._last_id = int(line[3:])
                elif line.startswith(b"data:"):
                    self._take(json.loads(line[5:]))

    def _take(self, event):
        self.events.append(event)
        match event["type"]:
            case "text_reset":
                self.texts.clear()
            case "text_withdrawn":
                self.texts[event["executionId"]] = ""
            case "text_delta":
                self.texts[event["executionId"]] += event["content"]

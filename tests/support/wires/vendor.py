"""What the mocks of vendors' own wire formats share. They answer only in streams.

A step is a `Turn`, a `web.Response` to send as it is, or an async callable, given the request's
body, that returns one of those. As with `Mock`, a request that the real service would refuse fails
the test. A wrong key and an overlong request are only refused, since tests provoke them.
"""

import itertools
import json
from dataclasses import dataclass

from aiohttp import web

from tests.support.mock import KEY, Mock

PROMPT_TOKENS, CACHED_TOKENS = 100, 60  # the cached ones are among the prompt's
COMPLETION_TOKENS, THINKING_TOKENS = 20, 15  # and the thinking ones among the completion's


@dataclass(frozen=True)
class Turn:
    """One reply. Each call is a name and its arguments."""

    text: str = ""
    calls: tuple = ()
    thought: str = ""
    out_of_tokens: bool = False
    ending: str = "whole"  # or "silence" or "error", in place of the stream's last events


class Vendor(Mock):
    """Subclasses say how a request is checked, and how replies and refusals are written."""

    model: str  # as an agent names it
    key_header = "Authorization"
    key_variable: str
    url_variable: str
    window_bytes = 100_000

    def reset(self):
        super().reset()
        self.signed = {}  # signature: the thought that it was given for
        self._numbers = itertools.count(1)

    async def __aenter__(self):
        await super().__aenter__()
        self.env = {self.url_variable: self.url, self.key_variable: KEY}
        return self

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers):04}"

    def sign(self, thought):
        """Valid base64, with the two characters in which its alphabets differ."""
        signature = f"c2ln+/+/{next(self._numbers):04}"
        self.signed[signature] = thought
        return signature

    async def _chat(self, request):
        sent = await request.read()
        body = json.loads(sent)
        self.requests.append(body)
        self.request_headers.append(request.headers)
        if request.headers.get(self.key_header, "").removeprefix("Bearer ") != KEY:
            return self.wrong_key()
        if problems := list(self.problems(request, body)):
            return self._violation(problems)
        if len(sent) > self.window_bytes:
            return self.too_long()
        if not self._steps:
            return self._violation([f"nothing is scripted for request {len(self.requests)}"])
        step = self._steps.popleft()
        if callable(step):
            step = await step(body)
        return await self._stream(request, step, body) if isinstance(step, Turn) else step

    def _violation(self, problems):
        self.violations += problems
        return self.invalid("; ".join(problems))

    async def _stream(self, request, turn, body):
        events = list(self.events(turn, body))
        if turn.ending != "whole":
            events = events[: -self.closing_events]
        if turn.ending == "error":
            events.append(self.error_event)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            await response.write(
                f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
            )
        return response


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def unknown_fields(body, known):
    return (f"unknown field {field!r}" for field in body.keys() - known)

"""An agent run's stream, printed on stderr as it arrives."""

import sys
from contextlib import aclosing

from tenuto.cli import client
from tenuto.cli.client import connected
from tenuto.cli.layout import brief
from tenuto.cli.terminal import say
from tenuto.clients.sse import event_data
from tenuto.model.codec import Json
from tenuto.model.errors import UnavailableError
from tenuto.model.limits import MAX_BODY_BYTES


class Transcript:
    def __init__(self, server: str, run_id: str, name: str) -> None:
        self._server, self._id = server, run_id
        self._names = {run_id: name}
        self._last_event = 0
        self._texts: dict[str, str] = {}  # by run, what this connection has sent
        self._shown: dict[str, str] = {}  # which outlasts a connection
        self._speaker = ""  # the run whose line is open

    async def listen(self) -> bool:
        """Whether the run has ended, or else it paused. Another call goes on from there."""
        query = {"deltas": "true"} if sys.stderr.isatty() else {}
        after = {"Last-Event-ID": str(self._last_event)}
        try:
            async with (
                connected(self._server) as api,
                api.request(
                    "GET", "agent", "stream", self._id, query=query, headers=after, endless=True
                ) as sse,
                aclosing(event_data(sse, MAX_BODY_BYTES, sys.maxsize)) as events,
            ):
                async for data in events:
                    event = api.decode(data, Json)
                    self._last_event = event.get("id", self._last_event)
                    if event["type"] in ("done", "error", "waiting"):
                        return bool(event["type"] != "waiting")
                    self._tell(event)
        finally:
            self._end_line()
        raise UnavailableError("The stream ended before the run did")

    def _tell(self, event: Json) -> None:
        run_id = event["executionId"]
        match event["type"]:
            case "text_reset":
                self._texts.clear()
            case "text_delta":
                self._write(run_id, event["content"])
            case "text_withdrawn":
                self._texts[run_id] = self._shown[run_id] = ""
                self._end_line()
            case "tool_call":
                self._note(f"calls {event['toolName']}({brief(event['args'])})")
            case "tool_result":
                self._note(f"{event['toolName']} returned {brief(event['result'])}")
            case "handoff":
                self._note(f"hands over to {event['target']}")
            case "guardrail_fail":
                self._note(f"the guardrail {event['guardrailName']} objects")
            case "context_condensed":
                self._note("condenses its history")

    def _write(self, run_id: str, more: str) -> None:
        """A new connection sends the text again, and what is on the screen is not repeated."""
        text = self._texts[run_id] = self._texts.get(run_id, "") + more
        shown = self._shown.get(run_id, "")
        if shown.startswith(text):
            return
        if self._speaker != run_id:
            self._end_line()
            say(f"{self._names.get(run_id, client.short(run_id))}: ", "green", end="")
        say(text.removeprefix(shown), end="")
        self._speaker, self._shown[run_id] = run_id, text

    def _note(self, text: str) -> None:
        self._end_line()
        say(f"  {text}", "cyan")

    def _end_line(self) -> None:
        if self._speaker:
            say("")
        self._speaker = ""

"""Anthropic's Messages API."""

import json
import re

from aiohttp import web

from tests.support import tool_rules
from tests.support.wires import vendor
from tests.support.wires.vendor import Vendor, halves, unknown_fields

_FIELDS = {
    "model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "stream",
    "temperature", "top_p", "top_k", "stop_sequences", "metadata", "cache_control", "output_config",
}  # fmt: skip
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")


class Anthropic(Vendor):
    route = "/v1/messages"
    model = "anthropic/claude-sonnet-4-5"
    key_variable, url_variable = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
    closing_events = 2
    error_event = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}

    def invalid(self, message):
        return _refusal(400, "invalid_request_error", message)

    def wrong_key(self):
        return _refusal(401, "authentication_error", "Invalid API key")

    def too_long(self):
        return self.invalid("prompt is too long: 210000 tokens > 200000 maximum")

    def rate_limit(self, seconds):
        message = "This request would exceed your rate limit of 30,000 input tokens per minute"
        return _refusal(429, "rate_limit_error", message, {"retry-after": str(seconds)})

    def overloaded(self):
        return _refusal(529, "overloaded_error", "Overloaded")

    def results(self, body):
        return [_text(block["content"]) for block in _blocks_of(body, "tool_result")]

    def signatures(self, body):
        return [block["signature"] for block in _blocks_of(body, "thinking")]

    def instructions(self, body):
        return _text(body["system"])

    def events(self, turn, body):
        usage = {
            "input_tokens": vendor.PROMPT_TOKENS - vendor.CACHED_TOKENS,
            "cache_read_input_tokens": vendor.CACHED_TOKENS,
            "output_tokens": 1,
        }
        message = {"id": self.new_id("msg"), "type": "message", "role": "assistant", "content": []}
        yield {
            "type": "message_start",
            "message": message | {"model": body["model"], "usage": usage},
        }
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self._content(turn)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "max_tokens" if turn.out_of_tokens else "tool_use" if turn.calls else "end_turn"
        usage = {"output_tokens": vendor.COMPLETION_TOKENS}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}

    def _content(self, turn):
        if turn.thought:
            deltas = _deltas("thinking_delta", "thinking", turn.thought)
            deltas.append({"type": "signature_delta", "signature": self.sign(turn.thought)})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if turn.text:
            yield {"type": "text", "text": ""}, _deltas("text_delta", "text", turn.text)
        for name, arguments in turn.calls:
            block = {"type": "tool_use", "id": self.new_id("toolu"), "name": name, "input": {}}
            yield block, _deltas("input_json_delta", "partial_json", json.dumps(arguments))

    def problems(self, request, body):
        yield from unknown_fields(body, _FIELDS)
        versions = request.headers.getall("anthropic-version", [])
        if versions not in (["2023-06-01"], ["2026-10-21"]):
            yield f"one known anthropic-version is required, not {versions}"
        if versions == ["2026-10-21"] and body.keys() & {"temperature", "top_p", "top_k"}:
            yield "this version of the API takes no sampling parameters"
        for field in ("model", "max_tokens", "messages", "stream"):
            if not body.get(field):
                yield f"{field} is required"
        for tool in body.get("tools", ()):
            if not _NAME.fullmatch(tool["name"]) or tool["input_schema"].get("type") != "object":
                yield f"bad name or input_schema of tool {tool['name']!r}"
        yield from tool_rules.anthropic_problems(body.get("tools", ()))
        if json.dumps(body).count('"cache_control":') > 4:
            yield "at most 4 blocks may have cache_control"
        yield from _history_problems(body["messages"])
        for block in _blocks_of(body, "thinking"):
            if self.signed.get(block["signature"]) != block["thinking"]:
                yield "invalid signature in thinking block"
        if body.get("thinking", {}).get("type") == "enabled":
            yield from _thinking_problems(body)


def _history_problems(messages):
    seen, unanswered = set(), set()
    for message in messages:
        blocks = _blocks(message["content"])
        if message["role"] not in ("user", "assistant") or not blocks:
            yield f"an empty message, or one with the role {message['role']!r}"
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            yield "text blocks must contain more than white space"
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        first = {block.get("tool_use_id") for block in blocks[: len(answered)]}
        if sorted(answered) != sorted(unanswered) or first != unanswered:
            yield f"the results of {sorted(unanswered)} must open the next message: {answered}"
        unanswered = set()
        for call in (block for block in blocks if block["type"] == "tool_use"):
            if call["id"] in seen or not _NAME.fullmatch(call["id"]):
                yield f"bad or repeated tool_use id {call['id']!r}"
            if not isinstance(call["input"], dict):
                yield "the input of a tool_use must be an object"
            seen.add(call["id"])
            unanswered.add(call["id"])
    if unanswered:
        yield f"no tool_result for {sorted(unanswered)}"


def _thinking_problems(body):
    if not 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]:
        yield "budget_tokens must be at least 1024, and less than max_tokens"
    if body.get("temperature", 1) != 1 or "top_k" in body:
        yield "temperature and top_k cannot be set when thinking is enabled"
    opening = None  # of the assistant's turn, which goes on through tool results
    for message in body["messages"]:
        first = _blocks(message["content"])[0]["type"]
        if message["role"] == "assistant":
            opening = opening or first
        elif first != "tool_result":
            opening = None
    if opening not in (None, "thinking", "redacted_thinking"):
        yield "the final assistant turn must start with a thinking block"


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _blocks_of(body, kind):
    return [b for m in body["messages"] for b in _blocks(m["content"]) if b["type"] == kind]


def _text(content):
    return "".join(block["text"] for block in _blocks(content))


def _deltas(kind, field, text):
    return [{"type": kind, field: piece} for piece in halves(text)]


def _refusal(status, kind, message, headers=None):
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(body, status=status, headers=headers)

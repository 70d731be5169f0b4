"""OpenAI's Responses API, for a reasoning model. It keeps no items."""

import json
import re

from aiohttp import web

from tests.support import tool_rules
from tests.support.wires import vendor
from tests.support.wires.vendor import Vendor, halves, unknown_fields

_FIELDS = {
    "prompt_cache_options",
    "model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream",
    "max_output_tokens", "reasoning", "include", "store", "text", "truncation", "prompt_cache_key",
}  # fmt: skip
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Responses(Vendor):
    route = "/responses"
    model = "openai_responses/gpt-5"
    key_variable, url_variable = "OPENAI_API_KEY", "OPENAI_BASE_URL"
    closing_events = 1
    error_event = {
        "type": "error", "code": "server_error", "message": "Overloaded", "sequence_number": 99,
    }  # fmt: skip

    def invalid(self, message):
        return _refusal(400, None, message)

    def wrong_key(self):
        return _refusal(401, "invalid_api_key", "Incorrect API key provided")

    def too_long(self):
        message = "Your input exceeds the context window of this model."
        return _refusal(400, "context_length_exceeded", message)

    def rate_limit(self, seconds):
        headers = {"retry-after": str(seconds)}
        return _refusal(429, "rate_limit_exceeded", "Rate limit reached for tokens", headers)

    def overloaded(self):
        return _refusal(503, "server_error", "Overloaded")

    def results(self, body):
        return [item["output"] for item in _items(body, "function_call_output")]

    def signatures(self, body):
        return [item.get("encrypted_content") for item in _items(body, "reasoning")]

    def instructions(self, body):
        said = (i["content"] for i in body["input"] if i.get("role") in ("system", "developer"))
        return body.get("instructions", "") + "".join(said)

    def events(self, turn, body):
        for number, event in enumerate(self._events(turn, body)):
            yield event | {"type": f"response.{event['type']}", "sequence_number": number}

    def _events(self, turn, body):
        response = {
            "id": self.new_id("resp"), "object": "response", "created_at": 1_700_000_000,
            "model": body["model"], "status": "in_progress", "output": [], "tools": [],
            "tool_choice": "auto", "parallel_tool_calls": True,
        }  # fmt: skip
        yield {"type": "created", "response": response}
        output = []
        for index, (opening, deltas, item) in enumerate(self._output(turn, body)):
            yield {"type": "output_item.added", "output_index": index, "item": item | opening}
            for delta in deltas:
                yield delta | {"item_id": item["id"], "output_index": index}
            yield {"type": "output_item.done", "output_index": index, "item": item}
            output.append(item)
        usage = {
            "input_tokens": vendor.PROMPT_TOKENS,
            "input_tokens_details": {
                "cached_tokens": vendor.CACHED_TOKENS,
                "cache_write_tokens": 0,
            },
            "output_tokens": vendor.COMPLETION_TOKENS,
            "output_tokens_details": {"reasoning_tokens": vendor.THINKING_TOKENS},
            "total_tokens": vendor.PROMPT_TOKENS + vendor.COMPLETION_TOKENS,
        }
        end = {"status": "completed", "output": output, "usage": usage}
        if turn.out_of_tokens:
            end |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        yield {"type": end["status"], "response": response | end}

    def _output(self, turn, body):
        """For each item: how it differs when it opens, its deltas, and the whole of it."""
        if turn.thought:
            summary = {"type": "summary_text", "text": turn.thought}
            item = {"type": "reasoning", "id": self.new_id("rs"), "summary": [summary]}
            if "reasoning.encrypted_content" in body.get("include", ()):
                item["encrypted_content"] = self.sign(turn.thought)
            part = {"summary_index": 0, "part": summary | {"text": ""}}
            deltas = _deltas("reasoning_summary_text", turn.thought, summary_index=0)
            opening = {"summary": [], "encrypted_content": None}
            yield opening, [{"type": "reasoning_summary_part.added", **part}, *deltas], item
        if turn.text:
            text = {"type": "output_text", "text": turn.text, "annotations": []}
            item = {"type": "message", "id": self.new_id("msg"), "role": "assistant"}
            part = {"type": "content_part.added", "content_index": 0, "part": text | {"text": ""}}
            deltas = [part, *_deltas("output_text", turn.text, content_index=0, logprobs=[])]
            opening = {"content": [], "status": "in_progress"}
            yield opening, deltas, item | {"content": [text], "status": "completed"}
        for name, arguments in turn.calls:
            item = {"type": "function_call", "id": self.new_id("fc"), "name": name}
            item |= {"call_id": self.new_id("call"), "arguments": json.dumps(arguments)}
            yield {"arguments": ""}, _deltas("function_call_arguments", item["arguments"]), item

    def problems(self, request, body):
        yield from unknown_fields(body, _FIELDS)  # a reasoning model takes no temperature
        for field in ("model", "input", "stream"):
            if not body.get(field):
                yield f"{field} is required"
        for tool in body.get("tools", ()):
            if not _NAME.fullmatch(tool["name"]) or tool["parameters"].get("type") != "object":
                yield f"bad name or parameters of tool {tool['name']!r}"
        yield from tool_rules.openai_problems(body.get("tools", ()))
        if not set(self.signatures(body)) <= self.signed.keys():
            yield "a reasoning item's encrypted content is missing, or cannot be verified"
        calls = sorted(item["call_id"] for item in _items(body, "function_call"))
        answered = sorted(item["call_id"] for item in _items(body, "function_call_output"))
        if calls != answered or len(set(calls)) < len(calls) or any(len(c) > 64 for c in calls):
            yield f"the calls {calls} need short ids of their own and an output each: {answered}"
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if item.get("type") == "reasoning" and "id" not in following:
                yield f"{item['id']} was provided without its required following item"


class Azure(Responses):
    route = "/openai/v1/responses"
    model = "azure_openai/gpt-5"
    key_variable, url_variable = "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"


def _items(body, kind):
    return [item for item in body["input"] if item.get("type") == kind]


def _deltas(kind, text, **fields):
    return [{"type": f"{kind}.delta", "delta": piece, **fields} for piece in halves(text)]


def _refusal(status, code, message, headers=None):
    return web.json_response(
        {"error": {"message": message, "code": code}}, status=status, headers=headers
    )

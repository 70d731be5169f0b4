"""Google's Gemini API, as strict as it is for Gemini 3."""

import base64
import json
import re

from aiohttp import web

from tests.support.wires import vendor
from tests.support.wires.vendor import Vendor, halves, unknown_fields

_FIELDS = {
    "contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings",
}  # fmt: skip
_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")
# Google documents this signature for calls that another model made.
FOREIGN = base64.b64encode(b"skip_thought_signature_validator").decode()


class Gemini(Vendor):
    route = "/v1beta/models/{model}:streamGenerateContent"
    model = "google_gemini/gemini-3-flash-preview"
    key_header, key_variable, url_variable = "x-goog-api-key", "GEMINI_API_KEY", "GEMINI_BASE_URL"
    closing_events = 1
    error_event = {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}

    def invalid(self, message):
        return _refusal(400, "INVALID_ARGUMENT", message)

    def wrong_key(self):
        return self.invalid("API key not valid. Please pass a valid API key.")

    def too_long(self):
        return self.invalid(
            "The input token count exceeds the maximum number of tokens allowed (1048576)."
        )

    def rate_limit(self, seconds):
        """The wait is in the body: there is no Retry-After."""
        wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}
        message = "You exceeded your current quota, please check your plan and billing details."
        return _refusal(429, "RESOURCE_EXHAUSTED", message, details=[wait])

    def overloaded(self):
        return web.json_response(self.error_event, status=503)

    def results(self, body):
        return [json.dumps(result["response"]) for result in _all(body, "functionResponse")]

    def signatures(self, body):
        """Either alphabet of base64 is accepted."""
        return [s.replace("-", "+").replace("_", "/") for s in _all(body, "thoughtSignature")]

    def instructions(self, body):
        return "".join(part["text"] for part in body["systemInstruction"]["parts"])

    def events(self, turn, body):
        head = {"modelVersion": self.model.partition("/")[2], "responseId": self.new_id("reply")}
        for parts in self._parts(turn):
            yield head | {"candidates": [{"content": {"role": "model", "parts": parts}}]}
        last = {
            "content": {"role": "model", "parts": [{"text": ""}]},
            "finishReason": "MAX_TOKENS" if turn.out_of_tokens else "STOP",  # after calls too
        }
        usage = {
            "promptTokenCount": vendor.PROMPT_TOKENS,
            "cachedContentTokenCount": vendor.CACHED_TOKENS,
            "candidatesTokenCount": vendor.COMPLETION_TOKENS - vendor.THINKING_TOKENS,
            "thoughtsTokenCount": vendor.THINKING_TOKENS,
            "totalTokenCount": vendor.PROMPT_TOKENS + vendor.COMPLETION_TOKENS,
        }
        yield head | {"candidates": [last], "usageMetadata": usage}

    def _parts(self, turn):
        if turn.thought:
            yield from ([{"text": piece, "thought": True}] for piece in halves(turn.thought))
        if turn.text:
            yield from ([{"text": piece}] for piece in halves(turn.text))
        if turn.calls:  # they come whole and without ids, and only the first is signed
            first, *rest = ({"functionCall": {"name": n, "args": a}} for n, a in turn.calls)
            yield [first | {"thoughtSignature": self.sign(turn.thought)}, *rest]

    def problems(self, request, body):
        yield from unknown_fields(body, _FIELDS)
        if request.query.get("alt") != "sse":
            yield "a stream of events needs alt=sse"
        for tool in body.get("tools", ()):
            if len(tool["functionDeclarations"]) > 512:
                yield "at most 512 function declarations can be specified"
            for function in tool["functionDeclarations"]:
                if not _NAME.fullmatch(function["name"]):
                    yield f"bad function name {function['name']!r}"
        thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
        if len(re.findall(r"thinking_?(budget|level)", " ".join(thinking).lower())) > 1:
            yield "only one of thinking budget and thinking level can be set"
        if not set(self.signatures(body)) <= {*self.signed, FOREIGN}:
            yield "corrupted thought signature"
        yield from _history_problems(body["contents"])


def _history_problems(contents):
    unanswered, unsigned = [], False
    for content in contents:
        parts = content.get("parts", [])
        if content["role"] not in ("user", "model") or not parts:
            yield f"an empty content, or one with the role {content['role']!r}"
        answered = [p["functionResponse"]["name"] for p in parts if "functionResponse" in p]
        if sorted(answered) != sorted(unanswered):
            yield f"the calls {unanswered} need as many responses in the next turn, not {answered}"
        calls = [part for part in parts if "functionCall" in part]
        unanswered = [call["functionCall"]["name"] for call in calls]
        if calls and "thoughtSignature" not in calls[0]:
            unsigned = True
        elif content["role"] == "user" and not answered:
            unsigned = False  # only the current turn is checked
    if unsigned:
        yield "a function call is missing a thought_signature"
    if unanswered or not contents:
        yield "the contents are empty, or end in calls"


def _all(body, field):
    return [p[field] for content in body["contents"] for p in content["parts"] if field in p]


def _refusal(code, status, message, **fields):
    error = {"code": code, "message": message, "status": status, **fields}
    return web.json_response({"error": error}, status=code)

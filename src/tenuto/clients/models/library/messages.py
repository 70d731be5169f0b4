"""Our messages as the library's, and its reply as ours.

Providers sign their thinking, and want it back in its place among the text and the calls. So a
reply's `extra` keeps an outline of its parts, less what the message itself holds.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from pydantic_ai import messages as library
from pydantic_core import to_jsonable_python

from tenuto.clients.models.errors import ModelError
from tenuto.clients.models.usage import with_reply_estimated
from tenuto.model.chat import OUTLINE, ChatReply, Message, ToolCall
from tenuto.model.codec import Json, storable, whole_characters
from tenuto.model.usage import Tokens

_FINISH_REASONS = {"length": "LENGTH", "content_filter": "CONTENT_FILTER"}
_CALL_ID_CHARS = 9  # Mistral takes no other length


def history(messages: list[Message], wire: str) -> list[library.ModelMessage]:
    converted: list[library.ModelMessage] = []
    calls = _Calls()
    for message in messages:
        if message.role == "assistant":
            outline = (message.extra or {}).get(OUTLINE, {}).get(wire, {})
            parts = list(_said(message, outline.get("parts", []), calls))
            converted.append(library.ModelResponse(parts, provider_name=outline.get("provider")))
        elif converted and isinstance(last := converted[-1], library.ModelRequest):
            last.parts = [*last.parts, _heard(message, calls)]
        else:
            converted.append(library.ModelRequest([_heard(message, calls)]))
    return converted


class _Calls:
    """The calls so far, by our id. Each goes back under its provider's id, if that is unique."""

    def __init__(self) -> None:
        self._parts: dict[str | None, library.ToolCallPart] = {}
        self._taken = {""}

    def add(self, call: ToolCall, marks: Json) -> library.ToolCallPart:
        part = replace(library.ToolCallPart(call.name, call.arguments, tool_call_id=""), **marks)
        if part.tool_call_id in self._taken:
            digest = hashlib.sha256(call.task_reference_name.encode()).hexdigest()
            part = replace(part, tool_call_id=digest[:_CALL_ID_CHARS])
        self._taken.add(part.tool_call_id)
        self._parts[call.task_reference_name] = part
        return part

    def result(self, message: Message) -> library.ToolReturnPart:
        call = self._parts.get(message.tool_call_id)
        if call is None:
            raise ModelError(f"A tool message answers no earlier call: '{message.tool_call_id}'")
        return library.ToolReturnPart(call.tool_name, message.message, call.tool_call_id)


def _heard(message: Message, calls: _Calls) -> library.ModelRequestPart:
    if message.role == "system":
        return library.SystemPromptPart(message.message)
    if message.role == "tool":
        return calls.result(message)
    if message.media:
        text = [message.message] if message.message else []
        return library.UserPromptPart(
            [*map(library.BinaryContent.from_data_uri, message.media), *text]
        )
    return library.UserPromptPart(message.message)


def _said(
    message: Message, outline: list[Json], calls: _Calls
) -> Iterator[library.ModelResponsePart]:
    """The text and the calls are the message's, since a guardrail may have changed them."""
    text, unsent = message.message, iter(message.tool_calls or ())
    is_as_outlined = len(text) == sum(part.get("length", 0) for part in outline)
    for part in outline:
        if part["kind"] == "thinking":
            yield library.ThinkingPart(part["content"], **part["marks"])
        elif part["kind"] == "text":
            end = part["length"] if is_as_outlined else len(text)
            if text[:end] or "provider_details" in part["marks"]:
                yield library.TextPart(text[:end], **part["marks"])
            text = text[end:]
        elif call := next(unsent, None):
            yield calls.add(call, part["marks"])
    if text:
        yield library.TextPart(text)
    for call in unsent:
        yield calls.add(call, {})


def reply_of(response: library.ModelResponse, wire: str) -> ChatReply:
    if response.finish_reason in (None, "error"):
        reason = (response.provider_details or {}).get("finish_reason", "it has no finish reason")
        problem = f"The model's reply was cut short: {reason}"
        raise ModelError(problem, retry=True, tokens=tokens_of(response))
    text = "".join(part.content for part in response.parts if isinstance(part, library.TextPart))
    calls = [_call(part) for part in response.tool_calls]
    outline = {"provider": response.provider_name, "parts": list(_outline(response))}
    extra = storable({OUTLINE: {wire: to_jsonable_python(outline, bytes_mode="base64")}})
    return ChatReply(
        Message("assistant", whole_characters(text), calls or None, extra=extra),
        _FINISH_REASONS.get(response.finish_reason or "", "TOOL_CALLS" if calls else "STOP"),
    ).using(tokens_of(response))


def tokens_of(response: library.ModelResponse) -> Tokens:
    """A stream's last event has the count of its output, so one that broke off has too few."""
    usage = response.usage
    tokens = Tokens(
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.output_reasoning_tokens,
    )
    if usage.input_tokens and response.finish_reason:
        return tokens
    texts = [
        part.content
        for part in response.parts
        if isinstance(part, library.TextPart | library.ThinkingPart)
    ]
    calls = [_call(part).arguments for part in response.tool_calls]
    return with_reply_estimated(tokens, whole_characters("".join(texts + calls)))


def _call(part: library.ToolCallPart) -> ToolCall:
    """Text is left as it came: the library would wrap half an argument list in valid JSON."""
    arguments = part.args_as_json_str() if isinstance(part.args, dict) else part.args or ""
    call_id, name = whole_characters(part.tool_call_id), whole_characters(part.tool_name)
    return ToolCall(call_id, name, whole_characters(arguments))


def _outline(response: library.ModelResponse) -> Iterator[Json]:
    for part in response.parts:
        match part:
            case library.ThinkingPart():
                content = whole_characters(part.content)
                yield {"kind": "thinking", "content": content, "marks": _marks(part, "signature")}
            case library.TextPart():
                yield {"kind": "text", "length": len(part.content), "marks": _marks(part)}
            case library.ToolCallPart():
                yield {"kind": "call", "marks": _marks(part, "tool_call_id")}


def _marks(part: library.ModelResponsePart, *more: str) -> Json:
    names = ("id", "provider_name", "provider_details", *more)
    return {name: value for name in names if (value := getattr(part, name))}

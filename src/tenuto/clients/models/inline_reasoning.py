"""Reasoning that a model writes before its answer, between `<think>` tags."""

import re

from msgspec.structs import replace

from tenuto.model.chat import ChatReply

FIELD = "inlineReasoning"  # in a message's `extra`, with its tags

_OPEN = "<think>"
_LEADING = re.compile(r"(?:\s*<think>.*?(?:</think>\s*|\Z))+", re.DOTALL)
_CLOSING_LINE = "\n</think>\n\n"


def set_apart(reply: ChatReply) -> ChatReply:
    text = reply.message.message
    if "think>" not in text or not (end := _reasoning_length(text)):
        return reply
    extra = (reply.message.extra or {}) | {FIELD: text[:end]}
    return replace(reply, message=replace(reply.message, message=text[end:], extra=extra))


def answer_so_far(text: str) -> str:
    """Buffers text that may be the start of a tag, since streamed text cannot be retracted."""
    if leading := _LEADING.match(text):
        text = text[leading.end() :]
    return "" if _OPEN.startswith(text.lstrip()) else text


def _reasoning_length(text: str) -> int:
    if leading := _LEADING.match(text):
        return leading.end()
    # Some chat templates put the opening tag in the prompt. An answer may also quote the tags.
    before, closing, _ = text.partition(_CLOSING_LINE)
    is_quoted = _OPEN in before or before.count("```") % 2
    return len(before + closing) if closing and not is_quoted else 0

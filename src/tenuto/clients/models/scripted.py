"""A stand-in for a model, for trying Tenuto with no key and no network.

It calls each tool once, in order, and then sums up the results. To a follow-up it quotes its last
answer. It keeps no state: the same conversation always gets the same reply.
"""

from typing import Any

from tenuto.clients.http import excerpt
from tenuto.model.chat import ChatReply, ChatRequest, Message, ToolCall
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.errors import InvalidError

_PLAIN_VALUES: Json = {"integer": 1, "number": 1, "boolean": True, "array": [], "null": None}


async def complete(request: ChatRequest, idempotency_key: str) -> ChatReply:
    messages = request.messages
    prompt = next((message.message for message in messages if message.role == "user"), "")
    calls = [call for message in messages for call in message.tool_calls or ()]
    answers = [message.message for message in messages if message.role == "assistant"]
    if answers and not calls:
        answer = f'{_echo(messages[-1].message)} Last time I said: "{excerpt(answers[-1])}"'
        return ChatReply(Message("assistant", answer), "STOP")
    called = {call.name for call in calls}
    for tool in request.tools:
        if tool.name not in called:
            arguments = _Filler(tool.input_schema, prompt).fields(tool.input_schema, ())
            call = ToolCall(f"call_{len(calls) + 1}", tool.name, as_text(arguments))
            return ChatReply(Message("assistant", tool_calls=[call]), "TOOL_CALLS")
    if not calls:
        return ChatReply(Message("assistant", _echo(prompt)), "STOP")
    results = {message.tool_call_id: message.message for message in messages}
    lines = [f"- {c.name}: {_readable(results.get(c.task_reference_name, ''))}" for c in calls]
    return ChatReply(Message("assistant", "\n".join(["The tools reported:", *lines])), "STOP")


def _echo(prompt: str) -> str:
    return f'I am a scripted model, not a real one. You said: "{prompt}"'


class _Filler:
    """Makes up values for a JSON Schema. `refs` are the definitions that it is already inside."""

    def __init__(self, root: Json, prompt: str) -> None:
        definitions = root.get("$defs")
        self._definitions = definitions if isinstance(definitions, dict) else {}
        self._prompt = prompt

    def fields(self, schema: Json, refs: tuple[str, ...]) -> Json:
        match schema:
            case {"properties": dict(properties)}:
                return {name: self._value(field, refs) for name, field in properties.items()}
        return {}

    def _value(self, schema: Any, refs: tuple[str, ...]) -> Any:
        match schema:
            case {"examples": [value, *_]} | {"default": value}:
                return value
            case {"enum": [value, *_]} | {"const": value}:
                return value
            case {"$ref": str(ref)}:
                target = self._definitions.get(ref.removeprefix("#/$defs/"))
                return None if ref in refs else self._value(target, (*refs, ref))
            case {"anyOf": [first, *_]} | {"oneOf": [first, *_]}:
                return self._value(first, refs)
            case {"type": [kind, *_]}:
                return self._value(schema | {"type": kind}, refs)
            case {"type": "object"} | {"properties": _}:
                return self.fields(schema, refs)
            case {"type": "integer" | "number", "minimum": least}:
                return least
            case {"type": str(kind)} if kind in _PLAIN_VALUES:
                return _PLAIN_VALUES[kind]
        return self._prompt


def _readable(result: str) -> str:
    try:
        value = parse(result)
    except InvalidError:
        value = result
    match value:
        case {"response": {"body": inner}}:  # an HTTP tool's status and headers are noise here
            value = inner
        case {"result": inner} if len(value) == 1:
            value = inner
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {as_text(item)}" for key, item in value.items())
    return excerpt(as_text(value)) or "nothing"

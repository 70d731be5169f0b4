"""A stand-in for a model, for trying Tenuto with no key and no network.

Unless it is handed a reply from a script, it calls each tool once, in order, and then sums up the
results. To a follow-up it quotes its last answer. It keeps no state.
"""

import re
from contextlib import suppress

from tenuto.clients.http import excerpt
from tenuto.clients.models.made_up import made_up
from tenuto.model.chat import ChatReply, ChatRequest, Message, ToolCall
from tenuto.model.codec import as_text, encode, parse
from tenuto.model.errors import InvalidError
from tenuto.model.scripted import ScriptedReply

_ANSWER_SCHEMA = re.compile(r"It must match this JSON Schema: (\{.*\})")


async def complete(request: ChatRequest, idempotency_key: str) -> ChatReply:
    if request.scripted_reply:
        return _given(request.scripted_reply)
    messages = request.messages
    prompt = next((message.message for message in messages if message.role == "user"), "")
    calls = [call for message in messages for call in message.tool_calls or ()]
    answers = [message.message for message in messages if message.role == "assistant"]
    if answers and not calls:
        answer = f'{_echo(messages[-1].message)} Last time I said: "{excerpt(answers[-1])}"'
        return _answer(request, answer)
    called = {call.name for call in calls}
    for tool in request.tools:
        if tool.name not in called:
            arguments = made_up({"type": "object"} | tool.input_schema, prompt)
            call = ToolCall(f"call_{len(calls) + 1}", tool.name, as_text(arguments))
            return ChatReply(Message("assistant", tool_calls=[call]), "TOOL_CALLS")
    if not calls:
        return _answer(request, _echo(prompt))
    results = {message.tool_call_id: message.message for message in messages}
    lines = [f"- {c.name}: {_readable(results.get(c.task_reference_name, ''))}" for c in calls]
    return _answer(request, "\n".join(["The tools reported:", *lines]))


def _echo(prompt: str) -> str:
    return f'I am a scripted model, not a real one. You said: "{prompt}"'


def _given(reply: ScriptedReply) -> ChatReply:
    calls = [
        ToolCall(f"call_{number}", call.name, as_text(call.arguments))
        for number, call in enumerate(reply.calls, 1)
    ]
    message = Message("assistant", reply.text, calls or None)
    return ChatReply(message, "TOOL_CALLS" if calls else "STOP")


def _answer(request: ChatRequest, text: str) -> ChatReply:
    """An agent asks for a typed answer in the last line of its system prompt."""
    first = request.messages[0]
    asked = _ANSWER_SCHEMA.search(first.message) if first.role == "system" else None
    with suppress(InvalidError):
        if schema := request.output_schema or (asked and parse(asked[1])):
            text = encode(made_up(schema, text)).decode()
    return ChatReply(Message("assistant", text), "STOP")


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

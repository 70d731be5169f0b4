"""A workflow's chat or text task: its input as a model's request, and the reply as its output."""

import re
from contextlib import suppress
from typing import Any, Literal

from tenuto.clients.models import ModelError
from tenuto.model.chat import ChatReply, ChatRequest, Message, ToolCall, ToolSpec
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.errors import InvalidError
from tenuto.model.wire import Count, Name, Text, Wire, convert

UNSUPPORTED = (
    "reasoningSummary", "webSearch", "googleSearchRetrieval",
    "codeInterpreter", "fileSearchVectorStoreIds", "previousResponseId", "promptName",
    "promptVersion", "outputMimeType", "outputLocation", "voice",
)  # fmt: skip

_VARIABLE = re.compile(r"\$\{([^${}]+)\}")
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_FOLLOW_PROMPT = "Follow the instructions above."
_GO_ON = "Please continue."


class _Call(Wire):
    task_reference_name: Name
    name: str = ""
    input_parameters: Json = {}
    output: Any = None


class _Message(Wire):
    role: Literal["system", "user", "assistant", "tool_call", "tool"]
    message: Any = ""
    media: list[str] = []
    tool_calls: list[_Call] = []


class _Tool(Wire):
    name: Name
    type: str = "SIMPLE"
    description: str = ""
    input_schema: Json = {}


class ChatTask(Wire):
    llm_provider: str
    model: str
    messages: list[_Message] = []
    history: list[_Message] = []  # what the rules found of earlier passes and participants
    instructions: Text = ""
    user_input: Any = ""
    prompt: Text = ""
    prompt_variables: Json = {}
    tools: list[_Tool] = []
    max_tokens: Count = 8192
    temperature: float | None = None
    top_p: float | None = None
    top_k: Count | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    stop_words: list[str] = []
    reasoning_effort: str | None = None
    thinking_token_limit: Count = 0
    json_output: bool = False
    output_schema: Json = {}


def read_task(given: Json) -> ChatTask:
    if refused := [f"`{name}`" for name in UNSUPPORTED if given.get(name)]:
        raise InvalidError(f"not supported: {', '.join(refused)}")
    return convert(given, ChatTask)


def request_for(chat: ChatTask) -> ChatRequest:
    return ChatRequest(
        chat.llm_provider,
        chat.model,
        _conversation(chat),
        [ToolSpec(tool.name, tool.description, tool.input_schema) for tool in chat.tools],
        temperature=chat.temperature,
        max_tokens=chat.max_tokens or None,
        reasoning_effort=chat.reasoning_effort,
        thinking_token_limit=chat.thinking_token_limit or None,
        top_p=chat.top_p,
        top_k=chat.top_k or None,
        frequency_penalty=chat.frequency_penalty,
        presence_penalty=chat.presence_penalty,
        stop_words=chat.stop_words,
        json_output=chat.json_output,
        output_schema=_schema(chat.output_schema),
    )


def answer_of(chat: ChatTask, reply: ChatReply) -> Json:
    """Raises `ModelError` for a reply that the task cannot use. Another try may do better."""
    text, calls = reply.message.message, reply.message.tool_calls
    found = _json_object(text)
    answer: Json = {"result": text if found is None else found, "media": []}
    if calls:
        answer["result"] = answer["result"] or []
        answer["toolCalls"] = [_as_task(chat, call) for call in calls]
    elif found is None and (chat.json_output or chat.output_schema):
        wanted = "jsonOutput" if chat.json_output else "outputSchema"
        raise ModelError(f"The model's reply is not a JSON object, as `{wanted}` asks", retry=True)
    return answer


def _conversation(chat: ChatTask) -> list[Message]:
    def filled(text: Any) -> str:
        """In one pass, so a variable's value is never read as a template."""
        values = chat.prompt_variables
        return _VARIABLE.sub(lambda found: as_text(values.get(found[1], found[0])), as_text(text))

    messages = [Message("system", filled(t)) for t in (chat.instructions, chat.prompt) if t]
    if chat.user_input and not chat.messages:
        messages.append(Message("user", filled(chat.user_input)))
    for given in chat.messages:
        _append(messages, given, filled(given.message))
    for given in chat.history:
        _append(messages, given, as_text(given.message))
    if not messages:
        raise InvalidError("give `messages`, `userInput`, `instructions` or `prompt`")
    if all(message.role == "system" for message in messages):
        messages.append(Message("user", _FOLLOW_PROMPT))
    elif messages[-1].role in ("assistant", "tool"):
        messages.append(Message("user", _GO_ON))
    return messages


def _append(messages: list[Message], given: _Message, text: str) -> None:
    if given.media and (given.role != "user" or given.tool_calls):
        raise InvalidError("only a `user` message can have `media`")
    calls = [
        ToolCall(call.task_reference_name, call.name, as_text(_arguments(call)))
        for call in given.tool_calls
    ]
    if given.role == "tool":
        if not calls:
            raise InvalidError("a `tool` message needs `toolCalls`, to say what it answers")
        asking = next((m for m in reversed(messages) if m.role != "tool"), Message("user"))
        asked = {call.task_reference_name for call in asking.tool_calls or ()}
        # Providers refuse a result with no matching call.
        if calls[0].task_reference_name not in asked:
            messages.append(Message("assistant", tool_calls=calls))
        for call in given.tool_calls:
            result = text if call.output is None else as_text(call.output)
            messages.append(Message("tool", result, tool_call_id=call.task_reference_name))
    elif calls or given.role == "tool_call":
        messages.append(Message("assistant", text, calls))
    elif text or given.media:
        messages.append(Message(given.role, text, media=given.media or None))


def _arguments(call: _Call) -> Json:
    """Without the `method` that `_as_task` added."""
    return {k: v for k, v in call.input_parameters.items() if (k, v) != ("method", call.name)}


def _as_task(chat: ChatTask, call: ToolCall) -> Json:
    """A dynamic fork will run this, so a model may name only what it was offered."""
    tool = next((tool for tool in chat.tools if tool.name == call.name), None)
    if tool is None:
        raise ModelError(f"The model called '{call.name}', which is not in `tools`", retry=True)
    arguments = _json_object(call.arguments.strip() or "{}")
    if arguments is None:
        raise ModelError(f"The model's arguments to '{call.name}' are not an object", retry=True)
    return {
        "taskReferenceName": call.task_reference_name,
        "name": tool.name,
        "type": tool.type,
        "inputParameters": arguments | {"method": tool.name},
    }


def _json_object(text: str) -> Json | None:
    fenced = _FENCED.fullmatch(text.strip())
    with suppress(InvalidError):
        if isinstance(value := parse(fenced[1] if fenced else text), dict):
            return value
    return None


def _schema(given: Json) -> Json:
    """Conductor's SchemaDef has the JSON Schema under `data`."""
    match given:
        case {"data": dict(schema)}:
            return schema
        case {"name": _} | {"externalRef": _}:
            raise InvalidError("`outputSchema` must hold the schema itself: there is no registry")
    return given

"""Judging the calls in a model's reply. Nothing is repaired: a bad call is told to the model."""

import re
from typing import NamedTuple

from tenuto.model.agents import TOOL_NAME
from tenuto.model.chat import ChatReply, ToolCall
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.errors import InvalidError
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.http_tool import path_problem

_CUT_OFF = "The call was cut off by the length limit. Make it again, with shorter arguments."
_QUOTED_CHARS = 200


class Call(NamedTuple):
    for_history: ToolCall  # whatever the model sent, this is valid for a strict provider
    arguments: Json
    problem: str | None = None

    @property
    def id(self) -> str:
        return self.for_history.task_reference_name

    @property
    def name(self) -> str:
        return self.for_history.name


def read_calls(agent: Agent, turn: int, reply: ChatReply) -> list[Call]:
    asked = reply.message.tool_calls or []
    truncated = reply.finish_reason == "LENGTH"
    return [
        _read(agent, f"call_{turn}_{position}", call, truncated and position == len(asked) - 1)
        for position, call in enumerate(asked)
    ]


def _read(agent: Agent, call_id: str, asked: ToolCall, maybe_cut: bool) -> Call:
    name = asked.name if re.match(TOOL_NAME, asked.name) else "invalid_name"
    text = asked.arguments.strip() or ("" if maybe_cut else "{}")
    arguments: Json = {}
    try:
        arguments = _object(text)
        problem = path_problem(agent.http[name], arguments) if name in agent.http else None
    except InvalidError as error:
        problem = _CUT_OFF if maybe_cut else f"{error}. You sent: {text[:_QUOTED_CHARS]}"
    if asked.name not in agent.tools:
        known = ", ".join(agent.tools) or "none"
        problem = f"There is no tool '{asked.name[:64]}'. The tools are: {known}."
    # Written afresh, as our parser takes what a provider's may not, such as half a character.
    return Call(ToolCall(call_id, name, as_text(arguments), asked.extra), arguments, problem)


def _object(text: str) -> Json:
    value = parse(text)
    if not isinstance(value, dict):
        raise InvalidError("The arguments must be a JSON object")
    return value

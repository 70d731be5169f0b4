"""A model's replies, written out beforehand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tenuto.loader import Declared
from tenuto.model.codec import Json, as_text, encode, parse
from tenuto.model.errors import InvalidError, located
from tenuto.python.tools import Tool, as_tool
from tenuto.python.values import as_json


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


def call(tool: str | Tool | Declared | Callable[..., Any], /, **arguments: object) -> Call:
    """A call of a tool, which is given as itself or by its name."""
    name = tool if isinstance(tool, str) else as_tool(tool).name
    with located(f"call({name})"):
        return Call(name, as_json(arguments))


class Script:
    """A model that gives these replies in order, from the first in each run.

    A reply is a text, a `call`, a list of calls to make at once, or a value to answer with as JSON.
    """

    def __init__(self, *replies: object) -> None:
        if not replies:
            raise InvalidError("A Script needs at least one reply")
        written = []
        for number, reply in enumerate(replies, 1):
            with located(f"Reply {number} of the Script"):
                written.append(_written(reply))
        self._json = encode(written)

    def replies(self) -> list[Json]:
        """The `script` of an agent's config."""
        replies: list[Json] = parse(self._json)
        return replies

    def __repr__(self) -> str:
        return f"Script({self._json.decode()[1:-1]})"


def _written(reply: object) -> Json:
    parts = reply if isinstance(reply, list | tuple) else [reply]
    calls = [part for part in parts if isinstance(part, Call)]
    if not calls:
        return {"text": reply if isinstance(reply, str) else as_text(as_json(reply))}
    if len(calls) < len(parts):
        raise InvalidError("a list that has a call must have only calls")
    return {"calls": [{"name": each.name, "arguments": each.arguments} for each in calls]}

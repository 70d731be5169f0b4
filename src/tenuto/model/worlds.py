"""A recorded world: the results and answers that a run gets in place of real tools and people."""

from typing import Any, Literal

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError
from tenuto.model.prompts import RememberedMessage
from tenuto.model.tasks import TaskStatus
from tenuto.model.wire import Count, Label, Name, Wire

# Where the result of a task in such a run came from.
Source = Literal["", "copied", "given", "recorded", "stub", "missing", "skipped", "live"]


class RecordedCall(Wire):
    """A call of a tool, or a question for a person, and how it ended."""

    name: str
    arguments: Json = {}
    output: Json = {}
    status: TaskStatus = TaskStatus.COMPLETED
    reason: str = ""
    type: str = ""  # of its task, which says how `output` is read
    replaced: bool = False  # the model gets `output` as it is
    path: str = ""  # the references of the tasks that lead from the root to its run


class World(Wire):
    calls: list[RecordedCall] = []
    stubs: dict[str, Any] = {}  # by tool, the result of a call that has no recording
    live: list[str] = []  # tools that really run. "*" means all
    on_miss: Literal["ask", "error"] = "ask"
    past: list[RememberedMessage] = []  # the conversation before the run
    seeds: dict[str, str] = {}  # by path, the id of the run whose random choices are repeated


class ForkRequest(Wire):
    at: Name
    result: Any = None
    message: str = ""
    agent_config: Json | None = None
    version: Count | None = None
    model: str = ""
    tools: Literal["recorded", "live"] = "recorded"
    idempotency_key: Label = ""


def as_output(result: object) -> Json:
    """As a function's return value becomes its task's output."""
    return result if isinstance(result, dict) else {"result": result}


def result_in(typed: str) -> object:
    """What a person typed as a result: JSON if it is that, and else text."""
    try:
        value = parse(typed)
    except InvalidError:
        return typed
    return as_output(value) if value is None else value

"""An agent's run, laid out for a person to read."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from tenuto.model.chat import Message, ToolSpec
from tenuto.model.codec import Json
from tenuto.model.wire import Wire


class ModelRequest(Wire):
    """What the model was sent in one call."""

    execution_id: str
    agent_name: str
    model: str
    messages: list[Message]
    tools: list[ToolSpec]


class Said(Struct):
    """The model's words."""

    kind: ClassVar[str] = "said"
    text: str
    is_draft: bool = False  # it may be withdrawn, or a guardrail may not have passed it


class Note(Struct):
    """What was put to the model after the prompt, or a mishap on the way."""

    kind: ClassVar[str] = "note"
    label: str
    text: str


class Writing(Struct):
    """A model call in flight. Its text comes on the run's stream."""

    kind: ClassVar[str] = "writing"


class Decision(Struct):
    """What came of a wait for a person."""

    pause_id: str
    verdict: str  # waiting, approved, edited, rejected, answered or unanswered
    by: str
    at: int
    comment: str = ""
    edited: Json | None = None


class Activity(Struct):
    """A tool call, a member's turn, or a helper task that goes to a worker or a person."""

    kind: ClassVar[str] = "step"
    id: str
    name: str
    status: str
    given: Json
    role: Literal["call", "member", "helper"] = "call"
    result: Any = None
    error: str = ""
    attempts: int = 1
    duration: int | None = None
    child_id: str = ""
    decision: Decision | None = None
    ref: str = ""  # of its task, once it has one
    source: str = ""  # of its result, in a recorded world
    finish_reason: str = ""  # of its child
    is_public_member: bool = False  # no guardrail of the team's stands between it and the user
    child: "Transcript | None" = None  # for a reader that has looked it up


Entry = Said | Note | Writing | Activity


class Transcript(Struct):
    id: str
    name: str
    version: int
    model: str
    status: str
    is_live: bool
    is_stopping: bool
    created: int
    ended: int
    ended_by: str
    reason: str
    session_id: str
    parent_id: str  # the agent that started it, or the workflow that it works for
    prompt: str
    files: int
    context: Json
    entries: list[Entry]
    answer: str
    data: Any  # the answer again, if it is JSON
    finish_reason: str
    handed_to: str = ""  # the member of its swarm that speaks next
    has_fallen_back: bool = False
    is_child: bool = False  # of another agent
    forked_from: str = ""
    forked_at: str = ""
    turns: list[str] = []  # the references of its model calls
    labels: dict[str, str] = {}

"""A step of the loop, and the results that it can give. Only `loop` acts on a result."""

from collections.abc import Callable
from typing import NamedTuple

from tenuto.model.codec import Json
from tenuto.model.records import Draft, Finish, Phase, Review, TaskRecord
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.run import AgentRun

MAX_TURNS, STOPPED = "MAX_TURNS", "STOPPED"
REJECTED = "rejected"  # in the lower case that the SDK looks for


class Goto(NamedTuple):
    phase: Phase


class Jump(NamedTuple):
    """To another step of the same phase."""

    step: str


class Fail(NamedTuple):
    reason: str
    retry_from: str = ""  # the step that an operator's retry begins with, if not the next
    output: Json | None = None


Result = Goto | Jump | Fail | None  # None goes on to the next step
TaskEnded = Callable[[AgentRun, TaskRecord], Result]


class Step(NamedTuple):
    """`begin` may schedule tasks. The next step waits for them all.

    `ended` is called for each task that names this step. A step with no `begin` only owns tasks.
    """

    name: str
    begin: Callable[[AgentRun], Result] | None = None
    ended: TaskEnded | None = None
    wanted: Callable[[Agent], object] = lambda _: True
    runs_when_stopping: bool = False


def propose(finish_reason: str, answer: str, details: Json | None = None) -> Goto:
    """Complete with this answer, unless one of the agent's checks asks for a retry."""
    return Goto(Review(Draft(finish_reason, answer, details=details or {})))


def conclude(finish_reason: str, answer: str | None = None, rejection: str = "") -> Goto:
    """Complete with no further check."""
    return Goto(Finish(Draft(finish_reason, answer, rejection)))


def task_failed(task: TaskRecord, retry_from: str = "") -> Fail:
    return Fail(f"{task.ref} ended as {task.status}: {task.reason}", retry_from)

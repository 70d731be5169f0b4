"""What a run has yet to do in its current phase.

A phase is a sequence of duties, such as a guardrail or the model call. The agenda holds the names
of both, and is stored, so none of those names may change.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from tenuto.model.records import TaskRecord
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.run import AgentRun


class Phase(StrEnum):
    OPENING = "opening"  # once, before the first turn
    ASKING = "asking"  # up to and with the model call
    CALLING = "calling"  # the model has asked for tools
    ANSWERING = "answering"  # the model has answered, and `progress.draft` may yet be turned down
    CONTINUING = "continuing"  # a turn has not ended the run, whatever the reason
    CLOSING = "closing"  # once, with the outcome settled


class Duty(NamedTuple):
    """`begin` may schedule tasks. The next duty waits for them all.

    `ended` hears of each task whose `duty` is this one's name.
    """

    name: str
    begin: Callable[[AgentRun], None]
    ended: Callable[[AgentRun, TaskRecord], None] | None = None
    wanted: Callable[[Agent], object] = lambda _: True


def replan(run: AgentRun, *agenda: str) -> None:
    """Drop what was planned. With an empty agenda the run takes another turn."""
    run.progress.agenda = list(agenda)
    run.changes.execution = True


def do_next(run: AgentRun, *agenda: str) -> None:
    replan(run, *agenda, *run.progress.agenda)

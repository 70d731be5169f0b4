"""What a fork, or another run in a recorded world, stores once with its input."""

from tenuto.model.chat import Message
from tenuto.model.codec import Json
from tenuto.model.records.agents import AgentState
from tenuto.model.records.base import Record
from tenuto.model.records.pauses import Pause
from tenuto.model.records.tasks import TaskRecord
from tenuto.model.worlds import RecordedCall, Source, World

WORLD_KEY = "_world"  # in the stored input


class Copy(Record):
    """The result of a task that the fork's first turn schedules again, and must not repeat."""

    ref: str
    turn: int
    result: RecordedCall
    source: Source = "copied"
    note: str = ""  # for the model, once this task has ended


class Rewind(Record):
    """A run as it was at the start of a turn, and what it then did before the fork's step."""

    config: Json
    state: AgentState
    variables: Json | None = None
    tasks: list[TaskRecord] = []
    messages: list[tuple[Message, int]] = []  # each with the seq of the task whose result it is
    pauses: list[Pause] = []
    copies: list[Copy] = []
    below: dict[str, "Rewind"] = {}  # by its task's reference, the child that holds the step


class WorldState(Record):
    world: World
    path: str = ""
    copies: list[Copy] = []
    below: dict[str, Rewind] = {}

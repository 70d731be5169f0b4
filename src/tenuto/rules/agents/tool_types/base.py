"""What a tool type says about itself. It sees no run: it says what task a call needs."""

from functools import cached_property
from typing import ClassVar, Generic, NamedTuple, TypeVar

from tenuto.model.addresses import is_web_address
from tenuto.model.agents import ToolConfig
from tenuto.model.codec import Json
from tenuto.model.discovery import ListedTool, ToolSource
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.teams import Child
from tenuto.model.wire import Wire, convert
from tenuto.rules.tasks.run import Secrets

S = TypeVar("S")


class ServerTask(NamedTuple):
    """Its input is only the arguments. `request` builds the rest, so no secret is stored."""

    type: str


class WorkerTask(NamedTuple):
    input: Json


class InstantResult(NamedTuple):
    output: Json
    error: str = ""


class AskPerson(NamedTuple):
    question: str


class TakeMessages(NamedTuple):
    batch_size: int
    blocking: bool


class ChildRun(NamedTuple):
    prompt: str | None  # None gives it its parent's
    retry_count: int
    retry_delay_seconds: int


TaskSpec = ServerTask | WorkerTask | InstantResult | AskPerson | TakeMessages | ChildRun


class Credentials(Wire):
    credentials: list[str] = []


class ToolType(Generic[S]):
    """One instance for each of an agent's tools."""

    settings_type: type[S]  # of the tool's `config`
    task_type: ClassVar[str]  # as a workflow definition would name it
    has_effects: ClassVar[bool] = False  # so a call that is cut off has an unknown outcome
    default_schema: ClassVar[Json] = {}

    def __init__(self, tool: ToolConfig) -> None:
        self.tool = tool

    @cached_property
    def settings(self) -> S:
        settings: S = convert(self.tool.config, self.settings_type)
        return settings

    def check(self) -> None:
        """Raises InvalidError for settings that cannot work."""

    def child(self) -> Child | None:
        return None

    def argument_problem(self, arguments: Json) -> str | None:
        """Why arguments cannot be used, whatever the tool's schema allows."""
        return None

    def plan(self, arguments: Json) -> TaskSpec:
        raise NotImplementedError

    def request(self, task: TaskRecord, secrets: Secrets | None) -> Json:
        """The input that the task's executor gets."""
        return task.input

    @staticmethod
    def result(output: Json) -> Json:
        """What the model is told of a task that completed."""
        return {key: value for key, value in output.items() if key != STATE_OUT}


Settings = TypeVar("Settings", bound=ToolSource)


class DiscoveryType(ToolType[Settings]):
    """A declared tool that stands for many, which a run lists before its first turn."""

    has_effects = True
    listing_type: str

    @property
    def address(self) -> str:
        raise NotImplementedError

    def check(self) -> None:
        if not is_web_address(self.address):
            raise InvalidError(f"its address must be an http or https one, not '{self.address}'")

    def listing_input(self) -> Json:
        raise NotImplementedError

    def listing_problem(self, found: list[ListedTool]) -> str | None:
        return None

    def discovered(self, listed: ListedTool) -> tuple[str, Json]:
        """The `toolType` and `config` that call a listed tool."""
        raise NotImplementedError


# The SDK's workers get the run's context in one key, and hand it back in the other.
STATE_IN, STATE_OUT = "_agent_state", "_state_updates"

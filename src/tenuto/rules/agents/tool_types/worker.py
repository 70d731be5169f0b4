"""`worker` and `cli`: a worker does the call."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from tenuto.model.codec import Json
from tenuto.rules.agents.tool_types.base import Credentials, TaskSpec, ToolType, WorkerTask

ALLOWED_COMMANDS = "_allowed_commands"


class WorkerSettings(Credentials):
    # A colon would make the rest a task in another domain.
    task_name: Annotated[str, Meta(pattern=r"^[\w.-]{1,255}\Z")] | None = None
    from_function: list[Literal["description", "inputSchema"]] | None = None

    @property
    def follows(self) -> Sequence[str]:
        """The tool's fields that each model call takes from its function as it is then."""
        if self.from_function is None:
            return ("description", "inputSchema") if self.task_name else ()
        return self.from_function


class CliSettings(WorkerSettings):
    allowed_commands: list[str] = []


class WorkerTool(ToolType[WorkerSettings]):
    settings_type, task_type, has_effects = WorkerSettings, "SIMPLE", True

    def plan(self, arguments: Json) -> TaskSpec:
        return WorkerTask(arguments)


class CliTool(ToolType[CliSettings]):
    settings_type, task_type, has_effects = CliSettings, "SIMPLE", True

    def plan(self, arguments: Json) -> TaskSpec:
        return WorkerTask(arguments | {ALLOWED_COMMANDS: self.settings.allowed_commands})

"""`worker` and `cli`: a worker does the call."""

from tenuto.model.codec import Json
from tenuto.rules.agents.tool_types.base import Credentials, TaskSpec, ToolType, WorkerTask

ALLOWED_COMMANDS = "_allowed_commands"


class WorkerSettings(Credentials):
    allowed_commands: list[str] = []


class WorkerTool(ToolType[Credentials]):
    settings_type, task_type, has_effects = Credentials, "SIMPLE", True

    def plan(self, arguments: Json) -> TaskSpec:
        return WorkerTask(arguments)


class CliTool(ToolType[WorkerSettings]):
    settings_type, task_type, has_effects = WorkerSettings, "SIMPLE", True

    def plan(self, arguments: Json) -> TaskSpec:
        return WorkerTask(arguments | {ALLOWED_COMMANDS: self.settings.allowed_commands})

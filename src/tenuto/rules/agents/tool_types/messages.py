"""`pull_workflow_messages`: takes the messages that were posted to the run."""

from typing import Annotated

from msgspec import Meta

from tenuto.model.codec import Json
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES
from tenuto.model.wire import Wire
from tenuto.rules.agents.tool_types.base import TakeMessages, TaskSpec, ToolType


class MessageSettings(Wire):
    batch_size: Annotated[int, Meta(ge=1)] = 1
    blocking: bool = True


class MessageTool(ToolType[MessageSettings]):
    settings_type, task_type = MessageSettings, PULL_WORKFLOW_MESSAGES

    def plan(self, arguments: Json) -> TaskSpec:
        return TakeMessages(self.settings.batch_size, self.settings.blocking)

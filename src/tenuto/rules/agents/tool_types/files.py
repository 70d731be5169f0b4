"""`files`: texts that are in the tool's config, so a call needs no worker."""

from tenuto.model.codec import Json
from tenuto.model.skills import FilesToolConfig
from tenuto.rules.agents.tool_types.base import InstantResult, TaskSpec, ToolType


class FilesTool(ToolType[FilesToolConfig]):
    settings_type, task_type = FilesToolConfig, "INLINE"

    def plan(self, arguments: Json) -> TaskSpec:
        texts, path = self.settings.texts, str(arguments.get("path"))
        if path in texts:
            return InstantResult({"result": texts[path]})
        return InstantResult({}, f"There is no file '{path}'")

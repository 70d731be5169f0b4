"""`mcp`: the tools of an MCP server."""

from tenuto.model.codec import Json, as_text
from tenuto.model.discovery import ListedTool, ToolSource
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import CALL_MCP_TOOL, LIST_MCP_TOOLS
from tenuto.rules.agents.tool_types.base import DiscoveryType, ServerTask, TaskSpec
from tenuto.rules.agents.tool_types.http import headers_with_secrets
from tenuto.rules.tasks.run import Secrets


class McpSource(ToolSource):
    server_url: str


class McpTool(DiscoveryType[McpSource]):
    settings_type, task_type, listing_type = McpSource, CALL_MCP_TOOL, LIST_MCP_TOOLS

    @property
    def address(self) -> str:
        return self.settings.server_url

    def listing_input(self) -> Json:
        return {"mcpServer": self.address}

    def discovered(self, listed: ListedTool) -> tuple[str, Json]:
        return "mcp", {"mcpServer": self.address, "method": listed.name}

    def plan(self, arguments: Json) -> TaskSpec:
        return ServerTask(CALL_MCP_TOOL)

    def request(self, task: TaskRecord, secrets: Secrets | None) -> Json:
        headers = headers_with_secrets(self.tool.config["headers"], secrets)
        return self.tool.config | {"arguments": task.input, "headers": headers}

    @staticmethod
    def result(output: Json) -> Json:
        """A task's output says the same thing up to three times. The model pays for one."""
        parts = [_readable(part) for part in output.get("content", [])]
        said = parts[0] if len(parts) == 1 else parts
        if output.get("isError"):
            return {"error": said}
        structured = output.get("structuredContent")
        wrapped_text = [{"result": part.get("text")} for part in output.get("content", [])]
        if isinstance(structured, dict) and structured and structured not in wrapped_text:
            return structured
        return {"result": said}


def _readable(part: Json) -> object:
    if "parsed" in part:
        return part["parsed"]
    if "data" in part or "blob" in (part.get("resource") or {}):
        return f"[{as_text(part.get('type'))} left out: it is not text]"
    return part

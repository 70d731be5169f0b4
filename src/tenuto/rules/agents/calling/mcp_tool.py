"""A call to a tool on an MCP server: what the server is sent, and what the model is told."""

from tenuto.model.agents import ToolConfig
from tenuto.model.codec import Json, as_text
from tenuto.rules.agents.calling.http_tool import headers_with_secrets
from tenuto.rules.tasks.run import Secrets


def mcp_request(tool: ToolConfig, arguments: Json, secrets: Secrets | None) -> Json:
    headers = headers_with_secrets(tool.config["headers"], secrets)
    return tool.config | {"arguments": arguments, "headers": headers}


def mcp_result(output: Json) -> Json:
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

"""The request of a task that calls an API or an MCP server.

It is built each time that the task is handed out, so the secrets in it are never stored.
"""

from tenuto.model.codec import Json
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import CALL_MCP_TOOL, HTTP, LIST_API_TOOLS, LIST_MCP_TOOLS
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.http_tool import headers_with_secrets, http_request
from tenuto.rules.agents.calling.mcp_tool import mcp_request
from tenuto.rules.tasks.run import Secrets

OUTBOUND_TYPES = frozenset({HTTP, CALL_MCP_TOOL, LIST_MCP_TOOLS, LIST_API_TOOLS})


def outbound_input(agent: Agent, task: TaskRecord, secrets: Secrets | None) -> Json:
    if task.type == CALL_MCP_TOOL:
        return mcp_request(agent.tools[task.name], task.input, secrets)
    if task.type == HTTP and not task.duty:
        http, seconds = agent.http[task.name], agent.tools[task.name].timeout_seconds
        request = http_request(http, task.input, secrets, seconds)
        return {"http_request": request | {"sendOnce": True} if task.at_most_once else request}
    request = task.input | {"headers": headers_with_secrets(task.input["headers"], secrets)}
    return {"http_request": request | {"accept": "*/*"}} if task.type == HTTP else request

"""The types of tool. A new one is a file here, and a row in this table.

One that the server runs under a new task type also needs a handler, and that type in `_BUILT_IN` of
`rules/definitions/agents.py`.
"""

from typing import Any

from tenuto.model.agents import ToolConfig
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.model.mcp_servers import TASK_PREFIX
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW, TaskStatus
from tenuto.rules.agents.tool_types.agent_tool import CHILD_ARGUMENTS, AgentTool
from tenuto.rules.agents.tool_types.api import ApiTool
from tenuto.rules.agents.tool_types.base import STATE_IN, ToolType
from tenuto.rules.agents.tool_types.files import FilesTool
from tenuto.rules.agents.tool_types.http import HttpTool
from tenuto.rules.agents.tool_types.human import HumanTool
from tenuto.rules.agents.tool_types.mcp import McpTool, NamedServerTool
from tenuto.rules.agents.tool_types.messages import MessageTool
from tenuto.rules.agents.tool_types.transfer import TransferTool
from tenuto.rules.agents.tool_types.worker import ALLOWED_COMMANDS, CliTool, WorkerTool

TOOL_TYPES: dict[str, type[ToolType[Any]]] = {
    "api": ApiTool,
    "agent_tool": AgentTool,
    "cli": CliTool,
    "files": FilesTool,
    "http": HttpTool,
    "human": HumanTool,
    "mcp": McpTool,
    "pull_workflow_messages": MessageTool,
    "transfer": TransferTool,
    "worker": WorkerTool,
}
_BY_TASK_TYPE = {tool_type.task_type: tool_type for tool_type in TOOL_TYPES.values()}


def type_of(tool: ToolConfig) -> ToolType[Any]:
    if tool.tool_type not in TOOL_TYPES:
        raise InvalidError(
            f"the toolType '{tool.tool_type}' is not supported: use {', '.join(TOOL_TYPES)}"
        )
    if tool.tool_type == "worker" and str(tool.config.get("taskName")).startswith(TASK_PREFIX):
        return NamedServerTool(tool)
    return TOOL_TYPES[tool.tool_type](tool)


def tool_result(task: TaskRecord) -> Json:
    """What the model is told of a call."""
    if task.replaced:
        return task.output
    if task.status is TaskStatus.COMPLETED:
        other = McpTool if task.type.startswith(TASK_PREFIX) else ToolType
        return _BY_TASK_TYPE.get(task.type, other).result(task.output)
    error = {"error": task.reason or f"The call ended as {task.status}"}
    return error | task.output if task.status is TaskStatus.SKIPPED else error


def tool_arguments(task: TaskRecord) -> Json:
    if task.type == SUB_WORKFLOW:
        return dict(task.input.get(CHILD_ARGUMENTS, {}))
    added = (STATE_IN, ALLOWED_COMMANDS)
    return {key: value for key, value in task.input.items() if key not in added}

"""LIST_MCP_TOOLS and CALL_MCP_TOOL."""

from contextlib import suppress

from tenuto.clients.http import never_connected
from tenuto.clients.mcp import Mcp
from tenuto.handlers.deadline import within_deadline
from tenuto.model.codec import Json, parse, without_nulls
from tenuto.model.errors import InvalidError, TenutoError
from tenuto.model.handlers import Context
from tenuto.model.tasks import LIST_MCP_TOOLS, Task, TaskResult, TaskStatus
from tenuto.model.wire import Name, Text, Wire, convert


class _Server(Wire):
    mcp_server: str
    headers: dict[str, Text | None] = {}


class _Call(Wire):
    method: Name
    arguments: Json | None = None


class McpTask:
    def __init__(self, mcp: Mcp) -> None:
        self._mcp = mcp

    async def run(self, task: Task, context: Context) -> TaskResult:
        return await within_deadline(task, self._result(task, context))

    async def _result(self, task: Task, context: Context) -> TaskResult:
        do = self._list if task.task_type == LIST_MCP_TOOLS else self._call
        try:
            server = convert(task.input_data, _Server)
            output = await do(server, task.input_data, context.idempotency_key)
        except TenutoError as error:
            final = isinstance(error, InvalidError)
            status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if final else TaskStatus.FAILED
            result = task.result(status, reason=f"{task.task_type} failed: {error}")
            result.outcome_unknown = not final and not never_connected(error.__cause__)
            return result
        return task.result(TaskStatus.COMPLETED, output)

    async def _list(self, server: _Server, _given: Json, key: str) -> Json:
        tools = await self._mcp.list_tools(server.mcp_server, without_nulls(server.headers), key)
        shown = ("name", "description", "inputSchema", "annotations")
        return {"tools": [{name: tool[name] for name in shown if name in tool} for tool in tools]}

    async def _call(self, server: _Server, given: Json, key: str) -> Json:
        call = convert(given, _Call)
        arguments = call.arguments
        if arguments is None:  # a chat task's tool call has them beside `method`
            ours = ("mcpServer", "headers", "method", "arguments")
            arguments = {k: v for k, v in given.items() if k not in ours and not k.startswith("_")}
        headers = without_nulls(server.headers)
        result = await self._mcp.call_tool(server.mcp_server, headers, call.method, arguments, key)
        output = {
            "content": [_with_parsed(part) for part in result["content"]],
            "isError": result.get("isError") is True,
            "structuredContent": result.get("structuredContent"),
        }
        return without_nulls(output)


def _with_parsed(part: Json) -> Json:
    text = part.get("text")
    if not isinstance(text, str):
        return part
    with suppress(InvalidError):
        if isinstance(value := parse(text), dict | list):
            return part | {"parsed": value}
    return part | {"parsed": text}

"""LIST_MCP_TOOLS and CALL_MCP_TOOL, and the task of a named server."""

import re
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from copy import copy
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from tenuto.clients.http import never_connected
from tenuto.clients.jsonrpc import http_url
from tenuto.clients.mcp import Mcp, NotSentError
from tenuto.handlers.deadline import within_deadline
from tenuto.handlers.functions import Function
from tenuto.model.codec import Json, parse, without_nulls
from tenuto.model.errors import InvalidError, TenutoError
from tenuto.model.handlers import Context
from tenuto.model.mcp_servers import SERVER_NAME, TASK_PREFIX, HttpServer, McpServer
from tenuto.model.tasks import LIST_MCP_TOOLS, Task, TaskResult, TaskStatus
from tenuto.model.wire import Name, Text, Wire, convert

H = TypeVar("H")

_HOUR = 3600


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
        return await within_deadline(task, _result(task, self._output(task, context)))

    async def _output(self, task: Task, context: Context) -> Json:
        given = convert(task.input_data, _Server)
        http_url(given.mcp_server, "an MCP server's")
        server = HttpServer(given.mcp_server, frozenset(without_nulls(given.headers).items()))
        do = _list if task.task_type == LIST_MCP_TOOLS else _call
        return await do(self._mcp, server, task, context)


class NamedServer(Function):
    """A server that this process offers by name, as it would a function.

    Its task calls the tool `method`, or with no `method` lists the tools.
    """

    def __init__(self, name: str, server: McpServer) -> None:
        if not re.match(SERVER_NAME, name):
            raise InvalidError("a server's name may have only letters, digits, `_`, `-` and `.`")
        self.name, self.description, self.input_schema = TASK_PREFIX + name, "", {}
        self.function = cast(Any, server)  # only ever compared, to tell two servers apart
        self.server = server
        self.mcp: Mcp | None = None

    async def run(self, task: Task, context: Context) -> TaskResult:
        assert self.mcp, "its host calls `with_sessions`"
        do = _call if "method" in task.input_data else _list
        # A worker's response timeout is only its lease, and may be short.
        limited = replace(task, response_timeout_seconds=max(task.response_timeout_seconds, _HOUR))
        output = do(self.mcp, self.server, task, context)
        return await within_deadline(limited, _result(task, output))


def with_sessions(handlers: Mapping[str, H], mcp: Mcp) -> dict[str, H]:
    """An agent may be served by many hosts, and each keeps and closes its own sessions."""
    hosted = dict(handlers)
    for name, handler in handlers.items():
        if isinstance(handler, NamedServer):
            hosted[name] = own = copy(handler)
            own.mcp = mcp
    return hosted


async def _result(task: Task, output: Awaitable[Json]) -> TaskResult:
    try:
        return task.result(TaskStatus.COMPLETED, await output)
    except TenutoError as error:
        final = isinstance(error, InvalidError)
        status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if final else TaskStatus.FAILED
        result = task.result(status, reason=f"{task.task_type} failed: {error}")
        not_sent = isinstance(error, NotSentError) or never_connected(error.__cause__)
        result.outcome_unknown = not (final or not_sent)
        return result


async def _list(mcp: Mcp, server: McpServer, task: Task, context: Context) -> Json:
    tools = await mcp.list_tools(task.workflow_instance_id, server, context.idempotency_key)
    return {"tools": tools}


async def _call(mcp: Mcp, server: McpServer, task: Task, context: Context) -> Json:
    given = task.input_data
    call = convert(given, _Call)
    arguments = call.arguments
    if arguments is None:  # a chat task's tool call has them beside `method`
        ours = ("mcpServer", "headers", "method", "arguments")
        arguments = {k: v for k, v in given.items() if k not in ours and not k.startswith("_")}
    run_id, key = task.workflow_instance_id, context.idempotency_key
    result = await mcp.call_tool(run_id, server, call.method, arguments, key)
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

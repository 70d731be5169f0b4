"""A server on the official MCP SDK. Arguments: a port, and `json`, `sse` or `stateless`."""

import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("sums", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> dict[str, int]:
    """Add two numbers."""
    return {"sum": a + b}


@server.tool()
async def meta(context: Context) -> dict:
    await context.report_progress(1, 2)
    return dict(context.request_context.meta)


@server.tool()
def fail() -> str:
    raise ValueError("No such thing")


port, mode = sys.argv[1:]
server.run(
    "streamable-http",
    host="127.0.0.1",
    port=int(port),
    json_response=mode == "json",
    stateless_http=mode == "stateless",
)

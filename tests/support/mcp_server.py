"""A server on the official MCP SDK: on stdio, or given a port and `json`, `sse` or `stateless`."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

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


@server.tool()
async def hang(mark: str) -> str:
    try:
        await asyncio.Event().wait()
    finally:
        Path(mark).touch()


@server.tool()
def process() -> dict:
    """Starts a child that would outlive the server."""
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    child = subprocess.Popen(["sleep", "100"], **quiet)
    return {"pids": [os.getpid(), child.pid], "env": dict(os.environ)}


@server.tool()
def die() -> str:
    os._exit(1)


if sys.argv[1:]:
    port, mode = sys.argv[1:]
    server.run(
        "streamable-http",
        host="127.0.0.1",
        port=int(port),
        json_response=mode == "json",
        stateless_http=mode == "stateless",
    )
else:
    print("Ready", flush=True)
    server.run()

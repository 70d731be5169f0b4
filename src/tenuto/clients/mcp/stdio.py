"""A server that is a process, started under `supervisor.py`."""

import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, cast

import anyio
from mcp.client.stdio import StdioServerParameters, get_default_environment, stdio_client

from tenuto.clients.mcp.sessions import MAX_REPLY_BYTES
from tenuto.model.errors import InvalidError
from tenuto.model.mcp_servers import StdioServer

_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))
_MAX_LINE_BYTES = 4 * MAX_REPLY_BYTES


@asynccontextmanager
async def over_stdio(server: StdioServer, on_exit: Callable[[], None]) -> AsyncIterator[Any]:
    env = get_default_environment() | dict(server.env)
    if server.cwd and not Path(server.cwd).is_dir():
        raise InvalidError(f"its `cwd`, {server.cwd}, is not a directory")
    command = server.command
    if os.sep in command:
        command = str(Path(server.cwd or "").absolute() / command)
    if not shutil.which(command, path=env.get("PATH")):
        raise InvalidError(f"the command '{server.command}' was not found, or cannot be run")
    supervision = ["-I", "-S", _SUPERVISOR, str(os.getpid()), str(_MAX_LINE_BYTES), "=".join(env)]
    parameters = StdioServerParameters(
        command=sys.executable, args=[*supervision, command, *server.args], env=env, cwd=server.cwd
    )
    onward, received = anyio.create_memory_object_stream[Any]()

    async def relay(messages: Any) -> None:
        """The library does not say when a process ends between calls."""
        with onward, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in messages:
                await onward.send(message)
            on_exit()

    # None inherits the descriptor. `sys.stderr` has none in a notebook.
    async with (
        stdio_client(parameters, cast(TextIO, None)) as (read, write),
        anyio.create_task_group() as group,
    ):
        group.start_soon(relay, read)
        with received:
            yield received, write
        group.cancel_scope.cancel()

"""A server and a model, each in its own process, and a client that checks what it is told."""

import asyncio
import os
import socket
import sqlite3
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from bench.model import answer_after


class WrongResultError(Exception):
    """A figure is worthless unless the work was done right."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongResultError(f"{what}: expected {wanted!r}, and found {found!r}")


@dataclass(frozen=True)
class Process:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        return _seconds(_stat(Path(f"/proc/{self.pid}"))[11:13])

    def family_cpu_seconds(self) -> float:
        """With its children's, living or ended."""
        ticks = _stat(Path(f"/proc/{self.pid}"))[11:15]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(FileNotFoundError, ProcessLookupError):
                if int((fields := _stat(process))[1]) == self.pid:
                    ticks += fields[11:13]
        return _seconds(ticks)

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def _stat(process: Path) -> list[str]:
    """The fields of proc_pid_stat(5) that follow the name."""
    return (process / "stat").read_text().rpartition(")")[2].split()


def _seconds(ticks: list[str]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def sqlite_bytes(path: str) -> int:
    """Counts the pages that are still in the write-ahead log, too."""
    address = f"{Path(path).resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as file:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(file.execute(query).fetchone()[0])


@dataclass(frozen=True)
class Rig:
    http: aiohttp.ClientSession
    server: Process
    model: Process
    db: str

    async def call(self, method: str, path: str, body: object = None) -> Any:
        async with self.http.request(method, f"{self.server.url}/api{path}", json=body) as reply:
            if not reply.ok:
                raise WrongResultError(f"{method} {path}: {await reply.text()}")
            return await (reply.json() if reply.content_type.endswith("json") else reply.text())

    async def deploy(self, tool_type: str) -> None:
        """Register the workflow `bench`: one AGENT task, whose agent has one tool."""
        tool: dict[str, Any] = {"name": "double", "toolType": tool_type}
        if tool_type == "http":
            tool["config"] = {"url": f"{self.model.url}/double", "method": "POST"}
        agent = {"name": "bench", "model": "openai/bench", "maxTurns": 1000, "tools": [tool]}
        await self.call("POST", "/agent/deploy", {"agentConfig": agent})
        given = {"agentType": "conductor", "name": "bench", "prompt": "${workflow.input.turns}"}
        task = {"name": "ask", "taskReferenceName": "ask", "type": "AGENT"}
        workflow = {"name": "bench", "tasks": [task | {"inputParameters": given}]}
        await self.call("PUT", "/metadata/workflow", [workflow])

    async def run(self, turns: int) -> float:
        """Run the workflow to its end, check its answer, and return the seconds that it took."""
        began = time.perf_counter()
        path = "/workflow/execute/bench/1?waitForSeconds=120"
        workflow = await self.call("POST", path, {"input": {"turns": str(turns)}})
        expect("The answer", workflow["output"].get("text"), answer_after(turns))
        return time.perf_counter() - began

    def stored_bytes(self) -> int:
        return sqlite_bytes(self.db)

    async def calls(self) -> dict[str, int]:
        """How often the model and the HTTP tool have been called."""
        async with self.http.get(f"{self.model.url}/health") as reply:
            return dict(await reply.json())


@asynccontextmanager
async def rig(db: str) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        await stack.enter_async_context(http)
        model = await stack.enter_async_context(serving(http, ["bench.model"], {}))
        provider = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "bench"}
        command = ["tenuto", "serve", "--db", db, "--port"]
        yield Rig(
            http, await stack.enter_async_context(serving(http, command, provider)), model, db
        )


@asynccontextmanager
async def serving(
    http: aiohttp.ClientSession, command: list[str], environ: dict[str, str]
) -> AsyncIterator[Process]:
    """Run a Python module that takes its port last."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", *command, str(port), env=environ, stdout=asyncio.subprocess.DEVNULL
    )
    url = f"http://127.0.0.1:{port}"
    try:
        while True:
            expect(f"The exit code of {command[0]}", process.returncode, None)
            with suppress(aiohttp.ClientConnectionError):
                async with http.get(f"{url}/health"):
                    break
            await asyncio.sleep(0.05)
        yield Process(url, process.pid)
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def until_listening(name: str, process: asyncio.subprocess.Process, port: int) -> None:
    while True:
        expect(f"The exit code of {name}", process.returncode, None)
        with suppress(ConnectionRefusedError):
            _, connection = await asyncio.open_connection("127.0.0.1", port)
            connection.close()
            return
        await asyncio.sleep(0.05)

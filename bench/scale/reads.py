"""Large runs that are worked on, listed, and asked for by clients who never read."""

import asyncio
from typing import Any

from yarl import URL

from bench.rig import Rig, expect
from bench.scale import Case

RESULTS, LISTED = 10, 50


async def _start(rig: Rig, tasks: list[dict[str, Any]], **given: object) -> str:
    definition = {"name": "large", "tasks": tasks}
    start = {"name": "large", "workflowDef": definition, "input": given}
    return str(await rig.call("POST", "/workflow", start))


def _task(name: str, type: str = "SIMPLE") -> dict[str, Any]:
    return {"name": name, "taskReferenceName": name, "type": type}


async def _start_fork(rig: Rig, width: int) -> None:
    inputs = {"forkTaskName": "work", "forkTaskInputs": "${workflow.input.items}"}
    fork = _task("fork", "FORK_JOIN_DYNAMIC") | {"inputParameters": inputs}
    await _start(rig, [fork, _task("join", "JOIN")], items=[{"text": "x" * 500}] * width)


async def _work_between_tiny_runs(rig: Rig, _: int) -> None:
    for _ in range(RESULTS):
        task = await rig.call("GET", "/tasks/poll/work")
        ids = {key: task[key] for key in ("taskId", "workflowInstanceId")}
        await rig.call("POST", "/tasks", ids | {"status": "COMPLETED"})
        await _start(rig, [_task("tiny", "NOOP")])


async def _start_listed(rig: Rig, size: int) -> None:
    for _ in range(LISTED):
        await _start(rig, [_task("ask", "HUMAN")], text="x" * size)


async def _refresh_list(rig: Rig, _: int) -> None:
    for _ in range(3):
        async with rig.http.get(f"{rig.server.url}/runs") as reply:
            expect("Rows", (await reply.text()).count('<tr id="run-'), LISTED)


async def _start_large(rig: Rig, _: int) -> None:
    await _start(rig, [_task("work")], text="x" * 15_000_000)


async def _never_read(rig: Rig, readers: int) -> None:
    [id] = await rig.call("GET", "/workflow/running/large")
    writers = []
    for _ in range(readers):
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(rig.server.url).port)
        writers.append(writer)
        writer.write(f"GET /api/workflow/{id} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        expect("The status", await reader.readline(), b"HTTP/1.1 200 OK\r\n")
    for writer in writers:
        writer.close()


CASES = [
    Case("fork-among-tiny-runs", 2000, _work_between_tiny_runs, _start_fork),
    Case("list-of-large-inputs", 110_000, _refresh_list, _start_listed),
    Case("readers-who-never-read", 4, _never_read, _start_large),
]

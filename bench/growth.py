"""A step's cost must not grow with its run: ten times the tasks may cost twelve times the CPU."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

from bench.rig import Rig, expect

Json = dict[str, Any]

SMALL, LARGE = 1000, 10_000
MOST_TIMES = 12


def _task(ref: str, kind: str, inputs: Json, **fields: object) -> Json:
    return {"name": ref, "taskReferenceName": ref, "type": kind, "inputParameters": inputs} | fields


def _fork(size: int) -> Json:
    inputs = {"forkTaskType": "SET_VARIABLE", "forkTaskInputs": list(range(size))}
    return {
        "tasks": [_task("fork", "FORK_JOIN_DYNAMIC", inputs), _task("join", "JOIN", {})],
        "outputParameters": {"count": "${join.input.joinOn.length()}"},
    }


def _loop(size: int) -> Json:
    body = [_task("count", "SET_VARIABLE", {"count": "${loop.output.iteration}"})]
    condition = f"$.loop.iteration < {size}"
    return {
        "tasks": [_task("loop", "DO_WHILE", {}, loopCondition=condition, loopOver=body)],
        "outputParameters": {"count": "${workflow.variables.count}"},
    }


async def growth(rig: Rig) -> AsyncIterator[tuple[str, float]]:
    for name, shape in (("fork", _fork), ("loop", _loop)):
        await _cpu_seconds(rig, shape, 10)  # starts the script process, and warms the server
        # As many tasks on each side, so that the clock's ticks blur neither.
        runs = LARGE // SMALL
        small = sum([await _cpu_seconds(rig, shape, SMALL) for _ in range(runs)]) / runs
        large = await _cpu_seconds(rig, shape, LARGE)
        found = f"A {name} of {LARGE} costs {large / small:.1f} times one of {SMALL}. Within bounds"
        expect(found, large <= MOST_TIMES * small, True)
        yield f"CPU ms, {name} of {SMALL}", small * 1000
        yield f"CPU ms, {name} of {LARGE}", large * 1000
        yield f"Times the cost, {name}", large / small


async def _cpu_seconds(rig: Rig, shape: Callable[[int], Json], size: int) -> float:
    before = rig.server.family_cpu_seconds()
    run_id = await rig.call("POST", "/workflow", {"workflowDef": {"name": "growth"} | shape(size)})
    path = f"/workflow/{run_id}/status?includeOutput=true"
    while (run := await rig.call("GET", path))["status"] == "RUNNING":
        await asyncio.sleep(0.1)
    expect("The run", (run["status"], run["output"]), ("COMPLETED", {"count": size}))
    return rig.server.family_cpu_seconds() - before

"""Work that the event loop does in one piece, while every other caller waits."""

from bench.rig import Rig, expect
from bench.scale import Case


async def _long_run(rig: Rig, turns: int) -> None:
    await rig.deploy("http")
    await rig.run(turns)


async def _export(rig: Rig, turns: int) -> None:
    [found] = (await rig.call("GET", "/agent/executions"))["results"]
    recording = await rig.call("GET", f"/workflow/{found['executionId']}/export")
    expect("Every turn is there", len(recording["runs"][0]["tasks"]) > 2 * turns, True)


async def _large_input(rig: Rig, count: int) -> None:
    task = {"name": "wait", "taskReferenceName": "wait", "type": "WAIT"}
    given = {"items": [{"id": n, "tags": ["a", "b"]} for n in range(count)]}
    start = {"workflowDef": {"name": "large", "tasks": [task]}, "input": given}
    run_id = await rig.call("POST", "/workflow", start)
    expect("The input", (await rig.call("GET", f"/workflow/{run_id}"))["input"] == given, True)


CASES = [
    Case("export", 50, _export, _long_run),
    # Both sizes stay under a checkpoint of SQLite's log, which writes each page a second time.
    Case("input-of-many-objects", 10_000, _large_input),
]

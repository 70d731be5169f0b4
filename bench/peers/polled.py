"""Workflows of five polled worker tasks, on any server with Conductor's API.

Each task doubles the result of the one before, so a lost or misplaced result shows in the answer.
"""

import asyncio
import time
from typing import Any

from bench.model import doubled
from bench.peers.clients.conductor import result_of
from bench.peers.trial import AT_ONCE, Trial
from bench.rig import Process, Rig, expect
from bench.workloads import many

NAME = "doubling"
TASKS = 5
POLLERS, POLL_BATCH = 10, 5
WARM_UP_RUNS = 1000  # a JVM is slow to reach its speed
RUNS = 500


async def polled(trial: Trial) -> dict[str, float]:
    """The callers and the workers run in this process, whose CPU counts."""
    if not trial.server:
        await trial.launch()
    rig = Rig(trial.http, Process(trial.server.url, 0), Process(trial.stage.model_url, 0), db="")
    await _register(rig)
    delivered: list[str] = []
    async with asyncio.TaskGroup() as group:
        pollers = [group.create_task(_poll(rig, delivered)) for _ in range(POLLERS)]
        await many(WARM_UP_RUNS, _run, rig, at_once=AT_ONCE)
        delivered.clear()
        cpu, began = trial.cpu_seconds() + time.process_time(), time.perf_counter()
        await many(RUNS, _run, rig, at_once=AT_ONCE)
        seconds = time.perf_counter() - began
        cpu = trial.cpu_seconds() + time.process_time() - cpu
        for poller in pollers:
            poller.cancel()
    expect(
        "Deliveries, all and distinct", (len(delivered), len(set(delivered))), (RUNS * TASKS,) * 2
    )
    return {"Worker workflows a second": RUNS / seconds, "CPU ms a workflow": cpu / RUNS * 1000}


async def _register(rig: Rig) -> None:
    results = [f"${{step{step}.output.doubled}}" for step in range(TASKS)]
    tasks = [
        {"name": NAME, "taskReferenceName": f"step{step}", "inputParameters": {"n": number}}
        for step, number in enumerate(["${workflow.input.n}", *results[:-1]])
    ]
    workflow = {"name": NAME, "version": 1, "tasks": tasks}
    workflow["outputParameters"] = {"text": results[-1]}
    await rig.call("POST", "/metadata/taskdefs", [{"name": NAME, "retryCount": 0}])
    await rig.call("PUT", "/metadata/workflow", [workflow])


async def _run(rig: Rig) -> None:
    expect("The answer", await result_of(rig, NAME, {"input": {"n": 1}}), str(2**TASKS))


async def _poll(rig: Rig, delivered: list[str]) -> None:
    async def work(task: dict[str, Any] | None) -> None:
        while task:  # as with the official SDK, the reply to a result may be another task
            delivered.append(task["taskId"])
            result = {key: task[key] for key in ("taskId", "workflowInstanceId")}
            result |= {"status": "COMPLETED", "outputData": doubled(task["inputData"]["n"])}
            task = await rig.call("POST", "/tasks/update-v2", result)

    path = f"/tasks/poll/batch/{NAME}?workerid=bench&count={POLL_BATCH}&timeout=100"
    while True:
        await asyncio.gather(*map(work, await rig.call("GET", path)))

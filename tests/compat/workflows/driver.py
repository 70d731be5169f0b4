"""Plays cases on a server through its REST API alone, and notes how each one ended."""

import asyncio
import json
import re
from collections import Counter

ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mock_\d+")  # or a tool call's
MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
AT_ONCE = 16
PATIENCE_SECONDS = 60


class Run:
    """What a case's steps can do to its workflow."""

    def __init__(self, api, id):
        self.api, self.id = api, id

    async def until(self, check):
        workflow = None
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not check(workflow := await self.api.get(f"/workflow/{self.id}")):
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise AssertionError(f"Stuck at {workflow and _outcome(workflow)}") from None
        return workflow

    async def ended(self):
        """The end, once it has reached every task: Conductor cancels them a moment later."""

        def is_over(workflow):
            statuses = {each["status"] for each in [workflow, *workflow["tasks"]]}
            return not statuses & {"RUNNING", "PAUSED", "SCHEDULED", "IN_PROGRESS"}

        return await self.until(is_over)

    async def task(self, ref, status="IN_PROGRESS"):
        def matching(workflow):
            tasks = workflow["tasks"]
            return [t for t in tasks if (t["referenceTaskName"], t["status"]) == (ref, status)]

        return matching(await self.until(matching))[-1]

    async def answer(self, ref, status="COMPLETED", **output):
        await self.task(ref)
        await self.api.post(f"/tasks/{self.id}/{ref}/{status}", output)

    async def do(self, method, operation, body=None):
        await self.api.call(method, f"/workflow/{self.id}{operation}", body)

    async def bulk(self, method, operation):
        reply = await self.api.call(method, f"/workflow/bulk/{operation}", [self.id])
        assert reply == {"bulkSuccessfulResults": [self.id], "bulkErrorResults": {}}, reply


async def play_all(api, cases, **shared_input):
    """Each case's outcome, or the error that it raised, by name."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(case):
        async with turns:
            return await _play(api, case, shared_input)

    workers = [asyncio.create_task(_work(api, *worker)) for worker in _WORKERS.items()]
    outcomes = await asyncio.gather(*map(in_turn, cases), return_exceptions=True)
    for worker in workers:
        if not worker.cancel():
            worker.result()
    await asyncio.wait(workers)
    return {case.name: outcome for case, outcome in zip(cases, outcomes, strict=True)}


async def _play(api, case, shared_input):
    definition = {"name": case.name, "version": 1, "tasks": case.tasks, **case.definition}
    if case.returns:
        definition["outputParameters"] = case.returns
    await api.call("PUT", "/metadata/workflow", [*case.needs, definition])
    request = {"name": case.name, "input": shared_input | case.input, **case.request}
    run = Run(api, await api.post("/workflow", request))
    if case.steps:
        await case.steps(run)
    return _outcome(await run.ended())


def _outcome(workflow):
    """Tasks are keyed by reference (`a`, then `a#2` for its retry), as branches race."""
    attempts, tasks = Counter(), {}
    for task in workflow["tasks"]:
        attempts[ref := task["referenceTaskName"]] += 1
        tasks[ref if attempts[ref] == 1 else f"{ref}#{attempts[ref]}"] = {
            "type": task["taskType"],
            "status": task["status"],
            "output": task["outputData"],
        }
    outcome = {"status": workflow["status"], "output": workflow["output"], "tasks": tasks}
    return json.loads(MOMENT.sub("<time>", ID.sub("<id>", json.dumps(outcome))))


async def _work(api, task_type, result_of):
    while True:
        for task in await api.get(f"/tasks/poll/batch/{task_type}", count=20, timeout=200):
            if result := result_of(task):
                await api.report(task, **result)


def _next_result(task):
    return task["inputData"]["results"][task["retryCount"] + task["pollCount"] - 1]


_WORKERS = {"echo": lambda task: {"output": task["inputData"]}, "scripted": _next_result}

"""Agents, workflows and waits that the AGENT task's tests share."""

import asyncio

from tests.support.api import agent_task, by_ref, task
from tests.support.mock import calls

TERMINAL = "FAILED_WITH_TERMINAL_ERROR"
HELPER = {"name": "helper", "model": "openai/small"}
ASKER = HELPER | {"tools": [{"name": "ask", "toolType": "human"}]}


def refunder(mock):
    """An agent whose one tool needs approval."""
    config = {"url": f"{mock.url}/tool/refund", "method": "POST"}
    tool = {"name": "refund", "toolType": "http", "approvalRequired": True, "config": config}
    return HELPER | {"tools": [tool]}


def asks(question):
    return calls(("ask", {"question": question}))


def refunds(amount):
    return calls(("refund", {"amount": amount}))


async def never():
    await asyncio.Event().wait()


class Held:
    """A model's reply that comes when the test releases it."""

    def __init__(self, step):
        self._step, self._released = step, asyncio.Event()
        self.release = self._released.set

    async def __call__(self):
        await self._released.wait()
        return self._step


def starting(ref="agent", **inputs):
    source = {} if "name" in inputs else {"agentConfig": HELPER}
    return agent_task(ref, **{**source, "prompt": "Help", "pollIntervalSeconds": 1} | inputs)


def resuming(prompt, execution_id="${agent.output.executionId}", ref="resume", **inputs):
    return agent_task(ref, executionId=execution_id, prompt=prompt, pollIntervalSeconds=1, **inputs)


def once(spec):
    return spec | {"retryCount": 0}


def with_policy(spec, **policy):
    return spec | {"taskDefinition": {"name": spec["name"], "retryDelaySeconds": 0} | policy}


def forked(*branches):
    last = [branch[-1]["taskReferenceName"] for branch in branches]
    return [task("fork", "FORK_JOIN", forkTasks=branches), task("join", "JOIN", joinOn=last)]


async def outcome(server, *tasks):
    """Run a workflow to its end, and return the last attempt at its last task."""
    workflow = await server.ended(await server.start(tasks))
    return by_ref(workflow)[tasks[-1]["taskReferenceName"]]


async def under_way(server, workflow_id, ref="agent"):
    """The task's output, once it names a run."""
    found = await server.task(workflow_id, ref, lambda task: task["outputData"].get("executionId"))
    return found["outputData"]


async def ended_run(server, execution_id):
    return await server.agent(execution_id, lambda status: status["isComplete"])


async def run_count(server, **query):
    return (await server.get("/agent/executions", **query))["totalHits"]


async def release_person(server, workflow_id, ref="person", status="COMPLETED", **output):
    await server.report(await server.task(workflow_id, ref), status, output)

"""A small client of the REST API, and a way to wait on a condition."""

import asyncio
import inspect
import json
from dataclasses import dataclass

import aiohttp


async def eventually(check, seconds=15):
    """The first true value of `check()`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            found = check()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(0.01)


@dataclass
class Reply:
    status: int
    body: object
    headers: object


class Api:
    def __init__(self, url):
        self.url = url
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def send(self, method, path, body=None, **options):
        """Any reply, good or bad. `path` is under /api."""
        if body is not None:
            options["json"] = body
        async with self.http.request(method, f"{self.url}/api{path}", **options) as response:
            text = await response.text()
            is_json = response.content_type == "application/json"
            return Reply(response.status, json.loads(text) if is_json else text, response.headers)

    async def call(self, method, path, body=None, **options):
        """The body of a reply that must be good."""
        reply = await self.send(method, path, body, **options)
        assert reply.status < 300, reply
        return reply.body

    async def get(self, path, **query):
        return await self.call("GET", path, params=query)

    async def post(self, path, body=None, **options):
        return await self.call("POST", path, body, **options)

    async def start(self, tasks, input=None, **definition):
        """Start a workflow of these tasks, given inline."""
        workflow = {"name": "test", "tasks": tasks, **definition}
        return await self.post("/workflow", {"workflowDef": workflow, "input": input or {}})

    async def workflow(self, id, until=lambda workflow: True):
        async def check():
            workflow = await self.get(f"/workflow/{id}")
            return until(workflow) and workflow

        return await eventually(check)

    async def ended(self, id):
        return await self.workflow(id, lambda workflow: workflow["status"] != "RUNNING")

    async def task(self, id, ref, until=lambda task: True):
        """The latest attempt at a task, once there is one that passes `until`."""

        def found(workflow):
            task = by_ref(workflow).get(ref)
            return task and until(task)

        return by_ref(await self.workflow(id, found))[ref]

    async def agent(self, id, until=lambda status: status["isComplete"] or status["isWaiting"]):
        async def check():
            status = await self.get(f"/agent/{id}/status")
            return until(status) and status

        return await eventually(check)

    async def poll(self, task_type, **query):
        """Wait for a task of this type, and take it."""
        path = f"/tasks/poll/batch/{task_type}"
        return (await eventually(lambda: self.get(path, timeout=1000, **query)))[0]

    async def report(self, task, status="COMPLETED", output=None, **fields):
        ids = {key: task[key] for key in ("taskId", "workflowInstanceId")}
        return await self.post("/tasks", ids | {"status": status, "outputData": output} | fields)

    async def events(self, id, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        async with self.http.get(f"{self.url}/api/agent/stream/{id}", headers=headers) as response:
            assert response.status == 200
            async for line in response.content:
                if line.startswith(b"data:"):
                    yield json.loads(line[5:])


def by_ref(workflow):
    return {task["referenceTaskName"]: task for task in workflow["tasks"]}


def task(ref, type="SIMPLE", inputs=None, **fields):
    """A workflow's task, named after its reference."""
    spec = {"name": ref, "taskReferenceName": ref, "type": type, "inputParameters": inputs or {}}
    return spec | fields


def agent_task(ref="agent", **inputs):
    return task(ref, "AGENT", {"agentType": "conductor", **inputs})

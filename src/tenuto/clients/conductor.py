"""What a worker asks of a Conductor-compatible server."""

import json

from msgspec.structs import replace

from tenuto.clients.rest import Rest
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import Json
from tenuto.model.errors import UnavailableError
from tenuto.model.flows import Position, Record
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.wire import Wire
from tenuto.model.workflows import WorkflowStatus

# Short, because Conductor waits this long to fill a batch, and a drain waits for the poll.
_POLL_MILLISECONDS = 1000


class TaskState(Wire):
    task_id: str
    reference_task_name: str
    status: TaskStatus
    retry_count: int = 0
    scheduled_time: int = 0
    end_time: int = 0
    output_data: Json = {}


class WorkflowState(Wire):
    status: WorkflowStatus
    tasks: list[TaskState] = []


class ConductorClient:
    def __init__(self, rest: Rest, worker_id: str, domain: str = "") -> None:
        self._rest = rest
        self._worker_id = worker_id
        self._domain = domain

    async def poll(self, task_type: str, count: int) -> list[Json]:
        """The tasks as they were sent, so that an unreadable one cannot spoil its batch."""
        query: dict[str, str | int] = {
            "workerid": self._worker_id,
            "count": count,
            "timeout": _POLL_MILLISECONDS,
        }
        if self._domain:
            query["domain"] = self._domain
        reply = await self._rest.call("GET", "tasks", "poll", "batch", task_type, query=query)
        try:
            tasks = json.loads(reply or b"[]")
        except ValueError:
            tasks = None
        if not isinstance(tasks, list) or not all(map(_names_a_task, tasks)):
            raise UnavailableError(f"{self._rest.address} did not answer with a list of tasks")
        return tasks

    async def report(self, result: TaskResult) -> None:
        body = replace(result, worker_id=self._worker_id, idle_seconds=0)
        await self._rest.call("POST", "tasks", body=body)

    async def extend_lease(self, task: Task) -> None:
        await self.report(replace(task.result(TaskStatus.IN_PROGRESS), extend_lease=True))

    async def announce(self, tools: list[ToolSpec]) -> None:
        """Only Tenuto has this route."""
        await self._rest.call("PUT", "metadata", "tools", body=tools)

    async def record(self, task_id: str, generation: str, since: Position) -> Record:
        """Only Tenuto has this route."""
        query: dict[str, str | int] = {"calls": since.calls, "results": since.results}
        query["generation"] = generation
        reply = await self._rest.call("GET", "tasks", task_id, "record", query=query)
        return self._rest.decode(reply, Record)

    async def task_status(self, task_id: str) -> TaskStatus:
        return self._rest.decode(await self._rest.call("GET", "tasks", task_id), TaskState).status

    async def workflow(self, workflow_id: str, *, with_tasks: bool = False) -> WorkflowState:
        query = {"includeTasks": "true" if with_tasks else "false"}
        reply = await self._rest.call("GET", "workflow", workflow_id, query=query)
        return self._rest.decode(reply, WorkflowState)


def _names_a_task(value: object) -> bool:
    return isinstance(value, dict) and {"taskId", "workflowInstanceId"} <= value.keys()

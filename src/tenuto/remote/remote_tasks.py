"""Cancelling A2A agents' tasks whose workflow has ended, which a worker learns by polling.

A worker knows only of the tasks that it has itself worked on since it started.
"""

import asyncio
import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from tenuto.clients.conductor import ConductorClient
from tenuto.handlers.agent.task import AgentTask, is_a2a
from tenuto.model.errors import InvalidError, NotFoundError, TenutoError
from tenuto.model.handlers import Context, Handler
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.workflows import LIVE, WorkflowStatus
from tenuto.remote.orphans import REST_PER_SECOND_SWEPT, SWEEP_SECONDS

log = logging.getLogger(__name__)


class RemoteTasks:
    """Takes the a2a branch's tasks, and passes the rest to `others`."""

    def __init__(self, agent: AgentTask, others: Handler, server: ConductorClient) -> None:
        self._agent = agent
        self._others = others
        self._server = server
        self._seen: dict[str, tuple[Task, Context]] = {}

    async def run(self, task: Task, context: Context) -> TaskResult:
        with suppress(InvalidError):  # an unknown type is for the handler to refuse
            if is_a2a(task):
                self._seen[task.task_id] = task, context
                return await self._agent.run(task, context)
        return await self._others.run(task, context)

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as cancels:
            while True:
                began = time.monotonic()
                for task, context in list(self._seen.values()):
                    with suppress(TenutoError):  # the pollers log an outage
                        if abandoned := await self._abandoned(task):
                            cancels.create_task(self._cancel(abandoned, context))
                swept = time.monotonic() - began
                await asyncio.sleep(max(swept * REST_PER_SECOND_SWEPT, SWEEP_SECONDS))

    async def _abandoned(self, task: Task) -> Task | None:
        """The task with its last output, if its workflow ended with the agent still working."""
        try:
            if (await self._server.workflow(task.workflow_instance_id)).status in LIVE:
                return None
            workflow = await self._server.workflow(task.workflow_instance_id, with_tasks=True)
        except NotFoundError:
            del self._seen[task.task_id]
            return None
        del self._seen[task.task_id]
        attempts = [t for t in workflow.tasks if t.reference_task_name == task.reference_task_name]
        if not attempts:
            return None
        output = next((t.output_data for t in reversed(attempts) if t.output_data), {})
        at_work = output.get("executionState", "RUNNING") == "RUNNING"
        stopped = attempts[-1].status is not TaskStatus.COMPLETED and at_work
        unanswered = output.get("waiting") and workflow.status is not WorkflowStatus.COMPLETED
        return replace(task, output_data=output) if stopped or unanswered else None

    async def _cancel(self, task: Task, context: Context) -> None:
        try:
            await self._agent.cancel(task, context)
        except TenutoError as error:
            log.warning("Could not cancel the work of task %s: %s", task.task_id, error)

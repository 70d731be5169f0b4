"""Cancelling agent runs whose workflow has ended. Servers do not notify workers, so this polls.

Tenuto's runtime records each run's owner, so any worker can find any orphan. Conductor's does not,
so there a worker knows only of the runs that it has followed itself.
"""

import asyncio
import logging
import time
from itertools import count

from tenuto.clients.conductor import ConductorClient
from tenuto.model.agent_client import AgentClient, AgentSearch, Owner
from tenuto.model.errors import NotFoundError, TenutoError
from tenuto.model.handlers import Context, Handler
from tenuto.model.tasks import UNFINISHED, Task, TaskResult, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.remote.outage import Outage

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
# A sweep makes two calls for each live run, so a long one is followed by a longer rest.
REST_PER_SECOND_SWEPT = 10
_PAGE = 100
_ENDED_BADLY = (WorkflowStatus.TERMINATED, WorkflowStatus.FAILED, WorkflowStatus.TIMED_OUT)
# If a task completed and its run has not, the run is waiting, and a workflow may come to answer.
_WANTED = (*UNFINISHED, TaskStatus.COMPLETED)
_GIVEN_UP = (TaskStatus.COMPLETED_WITH_ERRORS, TaskStatus.CANCELED, TaskStatus.SKIPPED)


class Orphans:
    """Wraps the AGENT handler, to see which runs it follows."""

    def __init__(self, handler: Handler, server: ConductorClient, runtime: AgentClient) -> None:
        self._handler = handler
        self._server = server
        self._runtime = runtime
        self._followed: dict[str, Owner] = {}

    async def run(self, task: Task, context: Context) -> TaskResult:
        result = await self._handler.run(task, context)
        if result.sub_workflow_id:
            self._followed[result.sub_workflow_id] = Owner(task.workflow_instance_id, task.task_id)
        return result

    async def watch(self) -> None:
        outage = Outage("look for runs whose workflow has ended")
        while True:
            began = time.monotonic()
            try:
                await self._sweep()
            except TenutoError as error:
                await asyncio.sleep(max(outage.failed(error), SWEEP_SECONDS))
            else:
                outage.over()
                swept = time.monotonic() - began
                await asyncio.sleep(max(swept * REST_PER_SECOND_SWEPT, SWEEP_SECONDS))

    async def _sweep(self) -> None:
        failure = None
        for execution_id in self._followed.keys() | await self._live_runs():
            try:
                await self._check(execution_id)
            except NotFoundError:  # the run is gone, or its workflow is another server's
                self._followed.pop(execution_id, None)
            except TenutoError as error:  # one unreadable run must not stop the sweep
                failure = error
        if failure:
            raise failure

    async def _live_runs(self) -> set[str]:
        found: set[str] = set()
        for start in count(0, _PAGE):
            query = AgentSearch(start, _PAGE, "startTime:ASC", status=WorkflowStatus.RUNNING.value)
            try:
                page = (await self._runtime.search(query)).results
            except NotFoundError as error:
                raise NotFoundError("no agent runtime answers; name one with --runtime") from error
            found.update(run["executionId"] for run in page if "executionId" in run)
            if len(page) < _PAGE:
                break
        return found

    async def _check(self, execution_id: str) -> None:
        run = await self._runtime.status(execution_id)
        owner = run.owner or self._followed.get(execution_id)
        if run.is_complete:
            self._followed.pop(execution_id, None)
        elif owner and await self._has_abandoned(owner):
            reason = f"Workflow {owner.workflow_id} no longer waits for this run"
            await self._runtime.cancel(execution_id, reason, owner=owner)
            log.info("Cancelled run %s: %s", execution_id, reason)

    async def _has_abandoned(self, owner: Owner) -> bool:
        status = (await self._server.workflow(owner.workflow_id)).status
        if status in _ENDED_BADLY:
            return True
        goes_on = status is not WorkflowStatus.COMPLETED
        if goes_on and await self._server.task_status(owner.task_id) in _WANTED:
            return False
        tasks = (await self._server.workflow(owner.workflow_id, with_tasks=True)).tasks
        refs = {task.reference_task_name for task in tasks if task.task_id == owner.task_id}
        attempts = [task for task in tasks if task.reference_task_name in refs]
        if not attempts:
            return False
        last = attempts[-1].status
        # While the workflow goes on, a retry may yet follow a failure.
        return last in _GIVEN_UP if goes_on else last is not TaskStatus.COMPLETED

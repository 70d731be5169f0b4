"""Tying a resume to the pause that its workflow last saw.

Tenuto does this when it schedules the task, but Conductor does not. Without it, a "yes" to a pause
that someone else has answered would approve the next one, which nobody has seen.
"""

from msgspec.structs import replace

from tenuto.clients.conductor import ConductorClient, TaskState
from tenuto.handlers.agent.results import ConductorAgentResults as Results
from tenuto.model.errors import UnavailableError
from tenuto.model.handlers import Context, Handler
from tenuto.model.tasks import Task, TaskResult, TaskStatus


class AimedResumes:
    """Wraps the AGENT handler, to fill in `pauseId`."""

    def __init__(self, handler: Handler, server: ConductorClient) -> None:
        self._handler = handler
        self._server = server

    async def run(self, task: Task, context: Context) -> TaskResult:
        inputs, answered = task.input_data, Results.EXECUTION_ID in task.output_data
        if inputs.get("executionId") and not inputs.get("pauseId") and not answered:
            try:
                workflow = await self._server.workflow(task.workflow_instance_id, with_tasks=True)
            except UnavailableError:
                later = task.result(TaskStatus.IN_PROGRESS, task.output_data)
                return replace(later, callback_after_seconds=1)
            task = replace(task, input_data=inputs | {"pauseId": _last_seen(task, workflow.tasks)})
        return await self._handler.run(task, context)


def _last_seen(resume: Task, tasks: list[TaskState]) -> object:
    """As of the resume's first attempt: a pause that another branch met later does not count."""
    attempts = [task for task in tasks if task.reference_task_name == resume.reference_task_name]
    scheduled = next(
        (task.scheduled_time for task in reversed(attempts) if not task.retry_count),
        resume.scheduled_time,
    )
    for task in reversed(tasks):
        output = task.output_data
        same_run = output.get(Results.EXECUTION_ID) == resume.input_data["executionId"]
        if same_run and output.get("waiting") and task.end_time <= scheduled:
            pending = output.get("pendingTool")
            return pending.get("pauseId") if isinstance(pending, dict) else None
    return None

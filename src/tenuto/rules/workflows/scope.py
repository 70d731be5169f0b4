"""What `${...}` can see of a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tenuto.model.codec import Json
from tenuto.model.records import TaskRecord
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.plan import DO_WHILE

TASK_ID = "CPEWF_TASK_ID"


@dataclass(slots=True)
class RunScope:
    run: Run
    task: TaskRecord | None = None  # the one whose input is being worked out
    read_a_loop: bool = False  # so what was read may yet change

    def root(self, name: str) -> Any:
        if name == "workflow":
            return self._workflow()
        if name == TASK_ID and self.task is not None:
            return self.task.id
        task = self.run.current.get(name)
        if task is not None and task is self.task and task.type != DO_WHILE:
            task = self.run.tasks.get(task.retry_of)  # a retry sees the attempt before it
        return None if task is None else self._task(task)

    def names(self) -> Iterable[str]:
        return ("workflow", *self.run.current)

    def env(self, name: str) -> str | None:
        return self.run.environment.env(name)

    def note_operations(self, count: int) -> None:
        self.run.expression_operations += count

    def _workflow(self) -> Json:
        execution = self.run.execution
        return {
            "input": self.run.input,
            "output": execution.output,
            "variables": execution.variables,
            "status": execution.status.value,
            "workflowId": execution.id,
            "workflowType": execution.name,
            "version": execution.version,
            "schemaVersion": 2,
            "parentWorkflowId": execution.parent_id or None,
            "parentWorkflowTaskId": execution.parent_task_id or None,
            "correlationId": execution.correlation_id or None,
            "reasonForIncompletion": execution.reason or None,
        }

    def _task(self, task: TaskRecord) -> Json:
        output = self.run.readable_output(task)
        self.read_a_loop |= output is not task.output
        return {
            "input": task.input,
            "output": output,
            "status": task.status.value,
            "taskId": task.id,
            "taskType": task.type,
            "taskDefName": task.name,
            "referenceTaskName": task.ref,
            "retryCount": task.retry_count,
            "pollCount": task.poll_count,
            "iteration": task.iteration,
            "workerId": task.worker_id or None,
            "correlationId": self.run.execution.correlation_id or None,
            "workflowInstanceId": self.run.id,
            "scheduledTime": task.scheduled,
            "startTime": task.started,
            "endTime": task.ended,
            "callbackAfterSeconds": task.callback_seconds,
            "reasonForIncompletion": task.reason or None,
        }

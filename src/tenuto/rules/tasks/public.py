"""A task's row as Conductor's public Task."""

from msgspec import UNSET

from tenuto.model.codec import Json
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import Task
from tenuto.model.traces import traceparent_of
from tenuto.rules.tasks.run import Run


def public_task(run: Run, task: TaskRecord, input_data: Json) -> Task:
    execution = run.execution
    waited = task.started - task.scheduled - task.start_delay_ms
    return Task(
        task_id=task.id,
        task_type=task.type,
        workflow_instance_id=execution.id,
        reference_task_name=task.ref,
        task_def_name=task.def_name,
        status=task.status,
        input_data=input_data,
        output_data=run.task_output(task),
        workflow_type=execution.name,
        workflow_priority=execution.priority,
        seq=task.seq,
        iteration=task.iteration,
        epoch=task.epoch,
        retry_count=task.retry_count,
        retried=task.retried,
        executed=task.handled,
        poll_count=task.poll_count,
        scheduled_time=task.scheduled,
        start_time=task.started,
        update_time=task.updated,
        end_time=task.ended,
        queue_wait_time=max(waited, 0),
        start_delay_in_seconds=task.start_delay_ms // 1000,
        callback_after_seconds=task.callback_seconds,
        response_timeout_seconds=task.policy.response_timeout_seconds if task.policy else 0,
        correlation_id=execution.correlation_id or UNSET,
        retried_task_id=run.tasks[task.retry_of].id if task.retry_of in run.tasks else UNSET,
        worker_id=task.worker_id or UNSET,
        domain=task.domain or UNSET,
        reason_for_incompletion=task.reason or UNSET,
        sub_workflow_id=task.sub_workflow_id or UNSET,
        budgets=execution.budgets or UNSET,
        traceparent=traceparent_of(execution, task) or UNSET,
    )


def tell_caller(run: Run, view: Task) -> None:
    """Add what only the task's function or worker is told of whom the run is for."""
    view.session_id = run.execution.session_id or UNSET
    view.state = run.execution.caller_state or UNSET
    view.labels = run.execution.labels or UNSET
    view.scope = run.execution.scope or UNSET

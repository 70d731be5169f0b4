"""Runs and tasks in the shapes of Conductor's REST API, and typed for the console."""

from copy import copy
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import asdict

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json, without_nulls
from tenuto.model.definitions import TaskDef
from tenuto.model.records import Execution, TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, SUCCESSFUL, UNFINISHED, Task, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import AgentRun, describe, shown_variables
from tenuto.rules.tasks.public import public_task, tell_caller
from tenuto.rules.tasks.run import Run, Secrets
from tenuto.rules.workflows.commands import rerun, retry
from tenuto.rules.workflows.failure import OUTPUT_KEY
from tenuto.rules.workflows.run import WorkflowRun

_NOT_FAILURES = SUCCESSFUL | UNFINISHED | {TaskStatus.CANCELED}


def workflow_view(run: Run, include_tasks: bool = True) -> Json:
    execution = run.execution
    failed = [task for task in run.latest.values() if task.status not in _NOT_FAILURES]
    return without_nulls({
        "workflowId": execution.id,
        "workflowName": execution.name,
        "workflowVersion": execution.version,
        "workflowDefinition": _definition(run),
        "status": execution.status.value,
        "input": run.input,
        "output": execution.output,
        "variables": shown_variables(run),
        "tasks": task_list(run) if include_tasks else [],
        "createTime": execution.created,
        "startTime": execution.created,
        "updateTime": execution.updated,
        "endTime": execution.ended,
        "createdBy": execution.created_by or None,
        "correlationId": execution.correlation_id or None,
        "labels": execution.labels or None,
        "priority": execution.priority,
        "parentWorkflowId": execution.parent_id or None,
        "parentWorkflowTaskId": execution.parent_task_id or None,
        "reasonForIncompletion": execution.reason or None,
        "failedReferenceTaskNames": [task.ref for task in failed],
        "failedTaskNames": list({task.name: None for task in failed}),
        "taskToDomain": execution.task_to_domain,
    })  # fmt: skip


def status_view(run: Run, include_output: bool, include_variables: bool) -> Json:
    execution = run.execution
    return without_nulls({
        "workflowId": execution.id,
        "correlationId": execution.correlation_id or None,
        "status": execution.status.value,
        "output": execution.output if include_output else None,
        "variables": execution.variables if include_variables else None,
    })  # fmt: skip


def task_list(run: Run) -> list[Task]:
    if not isinstance(run, AgentRun):
        return [task_view(run, task) for task in run.tasks.values()]
    last_turn = call.seq if (call := run.last_model_call()) else 0
    return [_agent_task_view(run, task, last_turn) for task in run.tasks.values()]


def _agent_task_view(run: AgentRun, task: TaskRecord, last_turn: int) -> Task:
    """Only the last turn shows the conversation. With every turn's, a list grows as a square."""
    if task.type != LLM_CHAT_COMPLETE or task.seq == last_turn:
        view = task_view(run, task)
    elif task.is_helper:  # the SDK takes the last `messages` in the list for the conversation
        renamed = {"prompt" if key == "messages" else key: v for key, v in task.input.items()}
        view = public_task(run, task, renamed)
    else:
        view = public_task(run, task, run.agent.model_input | task.input)
    run_failed = run.execution.status is WorkflowStatus.FAILED
    if run_failed and task.retried and task.status is TaskStatus.FAILED:
        # The SDK would give the first FAILED task as the cause, though a retry took its place.
        view.status = TaskStatus.COMPLETED_WITH_ERRORS
    return view


def task_view(run: Run, task: TaskRecord, secrets: Secrets | None = None) -> Task:
    """Give `secrets` only for the worker that is to do the task."""
    view = public_task(run, task, run.task_input(task, secrets))
    if isinstance(run, WorkflowRun):
        view.workflow_task = {"type": "SIMPLE"} | run.node_of(task).source
    if task.policy:
        view.task_definition = task_def_view(task.policy) | {
            "name": task.policy.name or task.def_name
        }
    if secrets:
        tell_caller(run, view)
    if secrets and task.policy:
        found = {
            name: secrets(name) or run.environment.env(name)
            for name in task.policy.runtime_metadata
        }
        view.runtime_metadata = without_nulls(found) or UNSET
    return view


def task_def_view(policy: TaskDef) -> Json:
    """With its defaults filled in."""
    return dict(zip(TaskDef.__struct_encode_fields__, asdict(policy).values(), strict=True))


def _definition(run: Run) -> Json:
    if isinstance(run, WorkflowRun):
        return run.plan.source
    assert isinstance(run, AgentRun)
    return describe(run.agent, run.execution.version)


class WorkflowDetail(NamedTuple):
    execution: Execution
    definition: Json
    input: Json
    tasks: list[Task]
    now: int
    can_retry: bool
    rerun_points: set[str]  # the ids of the tasks that a rerun can begin at
    is_python: bool

    @property
    def failure_workflow(self) -> str:
        """Its run's id, or a sentence on why it could not start."""
        has_one = self.definition.get("failureWorkflow")
        return str(self.execution.output.get(OUTPUT_KEY, "")) if has_one else ""


async def workflow_detail(engine: Engine, execution_id: str) -> WorkflowDetail | None:
    """None for an agent's run."""

    def look(run: Run) -> WorkflowDetail | None:
        if not isinstance(run, WorkflowRun):
            return None
        now = engine.store.now()
        points = set() if run.is_live else {id for id in run.by_id if rerun.can_begin_at(run, id)}
        return WorkflowDetail(
            copy(run.execution),
            run.plan.source,
            run.input,
            task_list(run),
            now,
            retry.is_retriable(run),
            points,
            bool(run.flow),
        )

    return await engine.read(execution_id, look)

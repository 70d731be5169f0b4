"""Retry: new attempts at whatever failed or was cut short."""

from collections.abc import Container

from tenuto.model.errors import ConflictError
from tenuto.model.records import Executor, Redo, TaskRecord
from tenuto.model.tasks import AGENT, SUCCESSFUL, UNFINISHED
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks import commands
from tenuto.rules.workflows.flow import standing_results
from tenuto.rules.workflows.plan import DO_WHILE, JOINS
from tenuto.rules.workflows.run import WorkflowRun


def unsuccessful(run: WorkflowRun) -> list[TaskRecord]:
    standing = standing_results(run)
    return [t for t in run.latest.values() if t.status not in SUCCESSFUL and t.seq not in standing]


def is_retriable(run: WorkflowRun) -> bool:
    status = run.execution.status
    if run.is_live or status is WorkflowStatus.COMPLETED:
        return False
    interrupted = any(task.interrupted for task in run.latest.values())
    return status is WorkflowStatus.TIMED_OUT or interrupted or bool(unsuccessful(run))


def check(run: WorkflowRun) -> None:
    commands.require_at_rest(run, "retry")
    if run.execution.status is WorkflowStatus.COMPLETED:
        raise ConflictError(f"Cannot retry {run.id}: it has completed")
    if not is_retriable(run):
        raise ConflictError(f"Cannot retry {run.id}: no task of it failed or was cancelled")


def retry(run: WorkflowRun, going_on: Container[str]) -> None:
    """`going_on` has the ids of the tasks whose own runs can be followed again."""
    check(run)
    commands.reopen(run, going_on)
    take_up(run, going_on)


def take_up(run: WorkflowRun, going_on: Container[str]) -> None:
    """Restart every task that the run's end had stopped."""
    standing = standing_results(run)
    for task in list(run.latest.values()):
        if task.status in UNFINISHED or task.redo or task.seq in standing:
            continue
        # A step that the run's end cut off, and that must not be repeated, goes to its function.
        if task.status in SUCCESSFUL or (task.in_doubt and task.interrupted):
            if task.interrupted:
                commands.hand_back_to_rules(run, task)
            continue
        task.result_order = 0
        spec = run.node_of(task).task
        task.followed |= spec.permissive and not (task.interrupted or task.fatal)
        if spec.type in JOINS or (spec.type == DO_WHILE and task.iteration):
            wait_again(run, task)
        elif task.id in going_on and task.type != AGENT:
            commands.reopen_in_place(run, task)
        else:
            # Under its old key, an AGENT task would only find the same failed run.
            task.redo = Redo(new_key=task.type == AGENT and task.id not in going_on)
            commands.hand_back_to_rules(run, task)


def wait_again(run: WorkflowRun, task: TaskRecord) -> None:
    """Reopen a join, or a loop in its last pass."""
    task.executor = Executor.RULES
    if task.type in JOINS:
        task.output = {}
    commands.reopen_in_place(run, task)

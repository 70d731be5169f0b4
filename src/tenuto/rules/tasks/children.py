"""A run that works for a task of another: its id, its link to its parent, and its result."""

from uuid import NAMESPACE_URL, uuid5

from tenuto.model.errors import InvalidError
from tenuto.model.limits import LIMITS
from tenuto.model.records import Execution, Kind, TaskRecord
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.workflows import LIVE, WorkflowStatus

# In a failed run's output. A fresh child would make that call again, so its task is not retried.
UNKNOWN_CALL = "callWithUnknownOutcome"

_MIRRORED = {
    WorkflowStatus.COMPLETED: TaskStatus.COMPLETED,
    WorkflowStatus.FAILED: TaskStatus.FAILED,
    WorkflowStatus.TIMED_OUT: TaskStatus.TIMED_OUT,
    WorkflowStatus.TERMINATED: TaskStatus.CANCELED,
}


def child_id(task: Task) -> str:
    """One for each attempt, so a start that is repeated finds its child, and so does a cancel."""
    return task.sub_workflow_id or _derived_id(task.task_id, task.epoch)


def child_id_of(task: TaskRecord) -> str:
    return task.sub_workflow_id or _derived_id(task.id, task.epoch)


def _derived_id(task_id: str, epoch: int) -> str:
    return str(uuid5(NAMESPACE_URL, f"child\0{task_id}\0{epoch}"))


def depth_below(parent: Execution) -> int:
    if parent.depth >= LIMITS.child_depth:
        raise InvalidError(
            f"Runs cannot be nested more than {LIMITS.child_depth} deep (--max-child-depth)"
        )
    return parent.depth + 1


def link(child: Execution, parent: Execution, task_id: str) -> None:
    child.parent_id, child.parent_task_id = parent.id, task_id
    child.depth = parent.depth + 1
    child.caller_state, child.labels = parent.caller_state, parent.labels
    inherit_budgets(child, parent)
    if parent.kind is Kind.AGENT or parent.root_id != parent.id:
        child.root_id = parent.root_id  # everything that an agent starts is in its tree


def inherit_budgets(run: Execution, starter: Execution) -> None:
    """Even the root of a new tree is under the budgets of the run that started it."""
    run.budgets, run.prices = run.budgets + starter.budgets, run.prices | starter.prices


def awaits_reopening(child: Execution, task: Task) -> bool:
    """Whether an operator's retry of an agent has handed this task a child that had stopped."""
    stopped = child.status not in LIVE and child.status is not WorkflowStatus.COMPLETED
    inherited = task.retry_count > 0 and max(child.ended, child.reopened + 1) <= task.scheduled_time
    return stopped and inherited and child.root_id != child.id


def mirror(task: Task, child: Execution) -> TaskResult:
    own = {"subWorkflowId": child.id}
    if child.status in LIVE:
        result = task.result(TaskStatus.IN_PROGRESS, own)
    else:
        ending = f"Sub-workflow {child.id} is {child.status}"
        reason = f"{ending}: {child.reason}" if child.reason else ending
        failed = child.status is not WorkflowStatus.COMPLETED
        result = task.result(_MIRRORED[child.status], child.output | own, reason if failed else "")
        if child.status is WorkflowStatus.FAILED and UNKNOWN_CALL in child.output:
            result.status = TaskStatus.FAILED_WITH_TERMINAL_ERROR
    result.sub_workflow_id = child.id
    return result

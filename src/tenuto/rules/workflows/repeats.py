"""A task that is done again: whether it keeps its input, and whether it keeps its key.

One idempotency key never carries two inputs. So an attempt either repeats the call before it, under
the same key, or is a new call under a new one.
"""

from collections.abc import Iterator

from tenuto.model.records import Redo, TaskRecord
from tenuto.model.tasks import AGENT, SUB_WORKFLOW, TaskStatus
from tenuto.rules.tasks.retries import renew_key
from tenuto.rules.workflows.plan import PlanNode
from tenuto.rules.workflows.run import WorkflowRun
from tenuto.rules.workflows.scope import TASK_ID

_CUT_OFF = (TaskStatus.TIMED_OUT, TaskStatus.CANCELED)


def keeps_input(run: WorkflowRun, node: PlanNode, task: TaskRecord, earlier: TaskRecord) -> bool:
    redo = earlier.redo or Redo()
    if task.type != earlier.type or redo.new_key:
        return False
    handed_out = [each for each in _attempts_under_key(run, earlier) if each.started]
    if task.type == AGENT and not redo.rerun:  # its key stands for a run, which it must find again
        return bool(handed_out)
    if redo.input is not None or redo.new_workflow_input or _names_its_attempt(node):
        return False
    if redo.rerun:
        return bool(earlier.started)
    # Only the same call lets a service see that it has done this already.
    return task.type != SUB_WORKFLOW and any(map(_may_have_happened, handed_out))


def choose_key(run: WorkflowRun, task: TaskRecord, earlier: TaskRecord) -> None:
    redo = earlier.redo or Redo()
    if redo.rerun:  # which has raised the run's epoch
        return
    if redo.new_key or (task.type, task.input) != (earlier.type, earlier.input):
        renew_key(run, task)
    else:
        task.epoch = earlier.epoch


def _attempts_under_key(run: WorkflowRun, last: TaskRecord) -> Iterator[TaskRecord]:
    attempt: TaskRecord | None = last
    while attempt is not None and attempt.epoch == last.epoch:
        yield attempt
        attempt = run.tasks.get(attempt.retry_of)


def _may_have_happened(attempt: TaskRecord) -> bool:
    return bool(attempt.poll_count) and (attempt.outcome_unknown or attempt.status in _CUT_OFF)


def _names_its_attempt(node: PlanNode) -> bool:
    """As with a task id to call back to. Its author wants each attempt to differ."""
    return not node.input.roots.isdisjoint((TASK_ID, node.ref))

"""Skip: record a task ahead of time, for the run to pass over."""

from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.records import Executor
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import SkipRequest
from tenuto.rules.workflows.inputs import begin
from tenuto.rules.workflows.plan import DYNAMIC, SIMPLE, STRUCTURAL, TERMINATE
from tenuto.rules.workflows.run import WorkflowRun


def skip(run: WorkflowRun, ref: str, request: SkipRequest) -> None:
    node = run.plan.nodes.get(ref)
    if node is None:
        raise NotFoundError(f"The definition of {run.id} has no task '{ref}'")
    if not run.is_live:
        raise ConflictError(f"Cannot skip '{ref}': {run.id} has ended as {run.execution.status}")
    if ref in run.current:
        raise ConflictError(f"Cannot skip '{ref}': it is already {run.current[ref].status}")
    spec = node.task
    if node.loop or (spec.type in STRUCTURAL and spec.type not in (DYNAMIC, TERMINATE)):
        raise InvalidError(f"Cannot skip '{ref}': it branches, joins, loops or is inside a loop")
    task = begin(run, node, spec.name if spec.type == SIMPLE else spec.type, Executor.RULES)
    task.status, task.ended = TaskStatus.SKIPPED, run.now
    task.input, task.output = request.task_input, request.task_output
    task.ahead = task.handled = True
    run.touch(task)

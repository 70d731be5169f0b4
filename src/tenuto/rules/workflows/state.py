"""SET_VARIABLE, NOOP and TERMINATE: operators that change the run itself, and end at once."""

from tenuto.model.codec import as_text, encode
from tenuto.model.errors import InvalidError
from tenuto.model.limits import MAX_VARIABLES_BYTES
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.lifecycle import end, finish
from tenuto.rules.workflows.inputs import control_task, refuse
from tenuto.rules.workflows.plan import NOOP, SET_VARIABLE, TERMINATE, PlanNode
from tenuto.rules.workflows.run import WorkflowRun

STATUSES = ("COMPLETED", "FAILED", "TERMINATED")


def set_variable(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    task = control_task(run, node, SET_VARIABLE)
    variables = run.execution.variables | task.input
    if (size := len(encode(variables))) > MAX_VARIABLES_BYTES:
        reason = f"The variables would be {size} bytes, and the limit is {MAX_VARIABLES_BYTES}"
        refuse(run, task, reason)
        return []
    run.execution.variables = variables
    run.changes.execution = True
    finish(run, task, TaskStatus.COMPLETED)
    return []


def noop(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    task = control_task(run, node, NOOP)
    task.input, task.secrets = {}, []
    finish(run, task, TaskStatus.COMPLETED)
    return []


def terminate(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    task = control_task(run, node, TERMINATE)
    if task.input.get("terminationStatus") not in STATUSES:  # a forked task was never registered
        raise InvalidError(f"`terminationStatus` must be one of {', '.join(STATUSES)}")
    output = task.input.get("workflowOutput")
    if not isinstance(output, dict):
        output = {} if output is None else {"output": output}
    finish(run, task, TaskStatus.COMPLETED, output)
    return []


def end_workflow(run: WorkflowRun, task: TaskRecord) -> None:
    status = WorkflowStatus(task.input["terminationStatus"])
    reason = (
        task.input.get("terminationReason") or f"Workflow is {status} by TERMINATE task: {task.id}"
    )
    end(run, status, as_text(reason), task.output)

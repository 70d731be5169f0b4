"""SET_VARIABLE and NOOP, which end as they begin."""

from tenuto.model.codec import encode
from tenuto.model.limits import MAX_VARIABLES_BYTES
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import control_task, refuse
from tenuto.rules.workflows.plan import NOOP, SET_VARIABLE, Node
from tenuto.rules.workflows.run import WorkflowRun


def set_variable(run: WorkflowRun, node: Node) -> list[Node]:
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


def noop(run: WorkflowRun, node: Node) -> list[Node]:
    task = control_task(run, node, NOOP)
    task.input, task.secrets = {}, []
    finish(run, task, TaskStatus.COMPLETED)
    return []

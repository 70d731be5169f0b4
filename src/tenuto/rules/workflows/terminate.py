"""TERMINATE: end the workflow from inside, even from a fork's branch."""

from tenuto.model.codec import as_text
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.lifecycle import end, finish
from tenuto.rules.workflows.inputs import control_task
from tenuto.rules.workflows.plan import TERMINATE, Node
from tenuto.rules.workflows.run import WorkflowRun

STATUSES = ("COMPLETED", "FAILED", "TERMINATED")


def start(run: WorkflowRun, node: Node) -> list[Node]:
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

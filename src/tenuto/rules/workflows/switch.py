"""SWITCH: run the branch that an input names."""

from tenuto.model.codec import as_text
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import control_task
from tenuto.rules.workflows.plan import SWITCH, Node
from tenuto.rules.workflows.run import WorkflowRun

EVALUATOR = "value-param"


def start(run: WorkflowRun, node: Node) -> list[Node]:
    task = control_task(run, node, SWITCH)
    if node.task.evaluator_type != EVALUATOR:
        reason = f"The evaluator '{node.task.evaluator_type}' is not supported: use '{EVALUATOR}'"
        finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
        return []
    case = as_text(task.input.get(node.task.expression))
    branch = node.cases.get(case, node.default)
    task.input = task.input | {"case": case} | ({"hasChildren": "true"} if branch else {})
    finish(run, task, TaskStatus.COMPLETED, {"evaluationResult": [case], "selectedCase": case})
    return [branch] if branch else []


def took_branch(node: Node, task: TaskRecord) -> bool:
    """If so, it is the branch's last task that leads on."""
    case = task.output.get("selectedCase")
    return case is not None and node.cases.get(case, node.default) is not None

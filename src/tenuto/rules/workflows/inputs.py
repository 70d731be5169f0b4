"""Working out a task's input, when it is scheduled and again for each retry."""

from tenuto.model.records import Doer, TaskRecord
from tenuto.model.tasks import AGENT
from tenuto.rules.expressions import Template
from tenuto.rules.tasks.lifecycle import new_task, schedule
from tenuto.rules.workflows.plan import Node
from tenuto.rules.workflows.run import WorkflowRun, left_waiting
from tenuto.rules.workflows.scope import RunScope


def fill_input(run: WorkflowRun, node: Node, task: TaskRecord) -> None:
    scope = RunScope(run, task)
    task.input, task.secrets = node.input.evaluate(scope)
    if task.policy and task.policy.input_template:
        missing = {
            key: value
            for key, value in task.policy.input_template.items()
            if task.input.get(key) is None
        }
        defaults, secrets = Template(missing).evaluate(scope)
        task.input, task.secrets = task.input | defaults, task.secrets + secrets
    if task.type == AGENT:
        _aim_at_pause(run, task)


def control_task(run: WorkflowRun, node: Node, task_type: str) -> TaskRecord:
    """Begin a task that the interpreter itself will finish."""
    task = new_task(run, node.ref, task_type, node.task.name, Doer.RULES)
    fill_input(run, node, task)
    schedule(run, task)
    return task


def _aim_at_pause(run: WorkflowRun, task: TaskRecord) -> None:
    """Tie a resume to the pause that this workflow last saw.

    If someone else answers that pause first, the resume must not land on the next, unseen one.
    """
    resumed = task.input.get("executionId")
    if not resumed or task.input.get("pauseId"):
        return
    for earlier in reversed(run.tasks.values()):
        if left_waiting(earlier) and earlier.output.get("executionId") == resumed:
            pending = earlier.output.get("pendingTool")
            if isinstance(pending, dict) and "pauseId" in pending:
                task.input = task.input | {"pauseId": pending["pauseId"]}
            return

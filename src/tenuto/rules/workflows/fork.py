"""FORK_JOIN: run branches side by side."""

from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import control_task, refuse
from tenuto.rules.workflows.plan import FORK, JOIN, Node
from tenuto.rules.workflows.run import WorkflowRun


def start(run: WorkflowRun, node: Node) -> list[Node]:
    task = control_task(run, node, FORK)
    if not (join := join_after(run, node, task)):
        return []
    finish(run, task, TaskStatus.COMPLETED)
    return [*node.branches, join]


def join_after(run: WorkflowRun, node: Node, task: TaskRecord) -> Node | None:
    """Fails the fork if it has none."""
    if node.next and node.next.task.type == JOIN:
        return node.next
    refuse(run, task, f"A {node.task.type} must be followed by a JOIN")
    return None

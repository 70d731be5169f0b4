"""FORK_JOIN: run branches side by side."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from tenuto.model.errors import InvalidError
from tenuto.model.limits import LIMITS
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import control_task, refuse
from tenuto.rules.workflows.plan import FORK, JOIN, PlanNode
from tenuto.rules.workflows.run import WorkflowRun

T = TypeVar("T")


def start(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    task = control_task(run, node, FORK)
    if not (join := join_after(run, node, task)):
        return []
    branches = within_width(node.branches)
    finish(run, task, TaskStatus.COMPLETED)
    return [*branches, join]


def within_width(branches: Iterable[T]) -> list[T]:
    """Stops at the first branch too many, so that a refusal is quick however many there are."""
    taken = list(islice(branches, LIMITS.fork_width + 1))
    if len(taken) > LIMITS.fork_width:
        raise InvalidError(
            f"A fork cannot have over {LIMITS.fork_width} branches (--max-fork-width)"
        )
    return taken


def join_after(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> PlanNode | None:
    """Fails the fork if it has none."""
    if node.next and node.next.task.type == JOIN:
        return node.next
    refuse(run, task, f"A {node.task.type} must be followed by a JOIN")
    return None

"""FORK_JOIN and JOIN: run branches side by side, and wait for them."""

from tenuto.model.codec import within_limits
from tenuto.model.errors import InvalidError
from tenuto.model.tasks import SUCCESSFUL, TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import control_task
from tenuto.rules.workflows.plan import JOIN, Node
from tenuto.rules.workflows.run import WorkflowRun


def start(run: WorkflowRun, node: Node) -> list[Node]:
    task = control_task(run, node, "FORK")
    if node.next is None or node.next.task.type != JOIN:
        reason = "A FORK_JOIN must be followed by a JOIN"
        finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
        return []
    finish(run, task, TaskStatus.COMPLETED)
    return [*node.branches, node.next]


def start_join(run: WorkflowRun, node: Node) -> list[Node]:
    task = control_task(run, node, JOIN)
    task.input = {"joinOn": node.task.join_on}
    run.outstanding[node.ref] = run.unsettled(node.task.join_on)
    _close_if_ready(run, node.ref)
    return []


def member_settled(run: WorkflowRun, ref: str) -> None:
    for join in run.plan.joins_of.get(ref, ()):
        if join in run.outstanding:
            run.outstanding[join].discard(ref)
            _close_if_ready(run, join)


def fail_stuck_join(run: WorkflowRun) -> None:
    """Only JOINs are open, so what they wait for can never come. The innermost is the cause."""
    waits = run.outstanding
    join = next((ref for ref in waits if waits[ref].isdisjoint(waits)), next(iter(waits)))
    reason = f"joinOn names tasks that never ran: {', '.join(sorted(waits.pop(join)))}"
    finish(run, run.latest[join], TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)


def _close_if_ready(run: WorkflowRun, join: str) -> None:
    if run.outstanding[join]:
        return
    del run.outstanding[join]
    members = [run.latest[ref] for ref in run.plan.nodes[join].task.join_on]
    try:
        output = within_limits({member.ref: member.output for member in members if member.output})
    except InvalidError as error:
        reason = f"The output of task '{join}': {error}"
        finish(run, run.latest[join], TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
        return
    reason = " ".join(member.reason for member in members if member.status not in SUCCESSFUL)
    if any(member.status not in SUCCESSFUL for member in members):
        status = TaskStatus.FAILED
    elif any(member.status is TaskStatus.COMPLETED_WITH_ERRORS for member in members):
        status = TaskStatus.COMPLETED_WITH_ERRORS
    else:
        status = TaskStatus.COMPLETED
    finish(run, run.latest[join], status, output, reason)

"""JOIN waits for all of its members, and EXCLUSIVE_JOIN for the first of them that ran."""

from tenuto.model.codec import within_limits
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import SUCCESSFUL, TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import control_task, refuse
from tenuto.rules.workflows.plan import EXCLUSIVE_JOIN, JOIN, PlanNode
from tenuto.rules.workflows.run import WorkflowRun


def start(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    task = control_task(run, node, node.task.type)
    task.input, task.secrets = {"joinOn": node.task.join_on}, []
    if node.task.type == EXCLUSIVE_JOIN:
        task.input["defaultExclusiveJoinTask"] = node.task.default_exclusive_join_task
    elif fork := run.current.get(node.dynamic_fork):
        task.input["joinOn"] = fork.input.get("forkedTasks", [])
    run.outstanding[task.ref] = run.unsettled(task)
    _close_if_ready(run, task)
    return []


def member_settled(run: WorkflowRun, member: TaskRecord) -> None:
    for ref, waits in list(run.outstanding.items()):
        if member.plain_ref in waits:
            waits.remove(member.plain_ref)
            _close_if_ready(run, run.latest[ref])


def fail_stuck(run: WorkflowRun) -> None:
    """Only joins are open, so what they wait for can never come. The innermost is the cause."""
    waits = run.outstanding
    joins = {run.latest[ref].plain_ref for ref in waits}
    ref = next((ref for ref in waits if waits[ref].isdisjoint(joins)), next(iter(waits)))
    missing = ", ".join(sorted(waits[ref]))
    refuse(run, run.latest[ref], f"joinOn names tasks that never ran: {missing}")


def _close_if_ready(run: WorkflowRun, join: TaskRecord) -> None:
    if join.type != JOIN:
        _close_exclusive(run, join)
    elif not run.outstanding[join.ref]:
        _close(run, join)


def _close_exclusive(run: WorkflowRun, join: TaskRecord) -> None:
    members = (run.member(join, ref) for ref in run.member_refs(join))
    chosen = next((task for task in members if task and task.status != TaskStatus.SKIPPED), None)
    if chosen is None or not chosen.handled:
        return
    if chosen.status in SUCCESSFUL:
        finish(run, join, TaskStatus.COMPLETED, run.task_output(chosen))
    else:
        finish(run, join, TaskStatus.FAILED, reason=chosen.reason)


def _close(run: WorkflowRun, join: TaskRecord) -> None:
    members = [run.current[ref] for ref in run.member_refs(join) if ref in run.current]
    try:
        output = within_limits({task.ref: run.task_output(task) for task in members if task.output})
    except InvalidError as error:
        refuse(run, join, f"The output of task '{join.ref}': {error}")
        return
    reason = " ".join(member.reason for member in members if member.status not in SUCCESSFUL)
    if any(member.status not in SUCCESSFUL for member in members):
        status = TaskStatus.FAILED
    elif any(member.status is TaskStatus.COMPLETED_WITH_ERRORS for member in members):
        status = TaskStatus.COMPLETED_WITH_ERRORS
    else:
        status = TaskStatus.COMPLETED
    finish(run, join, status, output, reason)

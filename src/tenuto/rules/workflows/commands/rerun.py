"""Rerun and skip: an operator's changes to which of a run's tasks are done."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.records import Executor, Redo, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import RerunRequest, SkipRequest, WorkflowStatus
from tenuto.rules.tasks import commands
from tenuto.rules.tasks.lifecycle import request_cancel
from tenuto.rules.workflows import plan
from tenuto.rules.workflows.commands.retry import take_up, wait_again
from tenuto.rules.workflows.inputs import begin
from tenuto.rules.workflows.plan import Plan, PlanNode
from tenuto.rules.workflows.run import WorkflowRun, left_waiting
from tenuto.rules.workflows.scope import RunScope


def check_restart(run: WorkflowRun) -> None:
    commands.require_ended(run, "restart")
    if run.plan.first is None:
        raise ConflictError(f"Cannot restart {run.id}: it was cancelled before it began")
    if run.execution.status is WorkflowStatus.COMPLETED and not run.plan.definition.restartable:
        raise ConflictError(f"Cannot restart {run.id}: its definition is not `restartable`")


def superseded(run: WorkflowRun, task_id: str) -> list[TaskRecord]:
    """The tasks that a rerun from this one would delete. With no id, that is all of them."""
    if not task_id:
        return list(run.tasks.values())
    return _consequences(run, _target(run, task_id))[0]


def dismiss_agents(run: WorkflowRun, tasks: list[TaskRecord]) -> None:
    """Nobody will come to answer the agents that these tasks left waiting."""
    for task in filter(left_waiting, tasks):
        request_cancel(run, task)


def restart(run: WorkflowRun, latest: tuple[str, Plan] | None = None) -> None:
    """`latest` is a definition to change to, with its hash."""
    check_restart(run)
    commands.require_at_rest(run, "restart")
    commands.supersede(run, run.tasks.values())
    commands.reopen(run)
    if latest:
        execution = run.execution
        execution.definition, run.plan = latest
        execution.version = run.plan.definition.version
        execution.deadline = run.plan.deadline_from(run.now)


def rerun(run: WorkflowRun, request: RerunRequest, going_on: Container[str]) -> None:
    commands.require_at_rest(run, "rerun")
    if request.re_run_from_task_id:
        target = _target(run, request.re_run_from_task_id)
        if run.flow and (request.task_input, request.workflow_input) != (None, None):
            raise InvalidError("A Python workflow takes new input only in a rerun from its start")
        _rewind(run, target, Redo(rerun=True, input=request.task_input))
        take_up(run, going_on)
    else:
        commands.supersede(run, run.tasks.values())
    commands.reopen(run)
    run.execution.correlation_id = request.correlation_id or run.execution.correlation_id
    if request.workflow_input is not None:
        _replace_input(run, request)


def _replace_input(run: WorkflowRun, request: RerunRequest) -> None:
    """Of an earlier correction to a task, only what the new workflow input alters is replaced."""
    redone = [(task, task.redo) for task in run.latest.values() if task.redo]
    corrected = [task for task, _ in redone if task.correction is not None]

    def as_defined(task: TaskRecord) -> Json:
        given: Json = run.node_of(task).input.evaluate(RunScope(run, task))[0]
        return given

    before = [as_defined(task) for task in corrected]
    run.input = run.plan.definition.input_template | (request.workflow_input or {})
    run.changes.input = True
    for task, old in zip(corrected, before, strict=True):
        task.correction = _with_changes(task.correction, old, as_defined(task))
    for _, redo in redone:
        redo.new_workflow_input = True


def _with_changes(value: Any, old: Any, new: Any) -> Any:
    """`value`, with whatever differs between `old` and `new` taken from `new`."""
    if old == new:
        return value
    if not all(isinstance(each, dict) for each in (value, old, new)):
        return new
    changed = (key for key in new if key not in old or old[key] != new[key])
    kept = {key: item for key, item in value.items() if key in new or key not in old}
    return kept | {key: _with_changes(value.get(key), old.get(key), new[key]) for key in changed}


def can_begin_at(run: WorkflowRun, task_id: str) -> bool:
    try:
        _target(run, task_id)
    except InvalidError:
        return False
    return True


def _target(run: WorkflowRun, task_id: str) -> TaskRecord:
    task = run.by_id.get(task_id)
    if task is None or task.ahead:
        raise InvalidError(f"`reRunFromTaskId` names no task that {run.id} has reached: {task_id}")
    loop = run.node_of(task).loop
    if loop and task.iteration != run.latest[loop.ref].iteration:
        raise InvalidError(f"Rerun from the last pass of '{loop.ref}', or from that loop itself")
    return run.latest[task.ref]


def _rewind(run: WorkflowRun, target: TaskRecord, redo: Redo) -> None:
    """The target's row stays for now, to tell the interpreter where to begin."""
    doomed, waiting = _consequences(run, target)
    if run.flow:  # its function asks for the task again
        target = run.latest[run.flow.function.ref]
    for task in waiting:
        task.followed = False
        wait_again(run, task)
    target.status, target.output, target.redo = TaskStatus.CANCELED, {}, redo
    commands.hand_back_to_rules(run, target)
    commands.supersede(run, (task for task in doomed if task is not target))


def _consequences(
    run: WorkflowRun, target: TaskRecord
) -> tuple[list[TaskRecord], list[TaskRecord]]:
    """The target with all that came of it, and the joins and loop that must wait for it again."""
    start = run.node_of(target)
    if run.flow:
        since = start.called_by.seq if start.called_by else 0
        later = {task.ref for task in run.flow.calls if task.seq >= since}
        return [task for task in run.tasks.values() if task.ref in later], []
    tasks_of: dict[PlanNode, list[TaskRecord]] = defaultdict(list)
    joins_on: dict[str, list[PlanNode]] = defaultdict(list)
    for task in run.tasks.values():
        node = run.node_of(task)
        if start.loop and node.loop is start.loop and task.iteration != target.iteration:
            continue
        tasks_of[node].append(task)
        for ref in run.member_refs(task) if node.task.type in plan.JOINS else ():
            joins_on[ref].append(node)

    redone: set[PlanNode] = set()
    waiting: set[PlanNode] = set()
    ahead: list[PlanNode | None] = [start]

    def wait(node: PlanNode) -> None:
        if node not in waiting:
            waiting.add(node)
            ahead.append(node.next)
            for join in joins_on[node.ref]:
                wait(join)

    if start.loop:
        wait(start.loop)
    while ahead:
        if (reached := ahead.pop()) is None or reached in redone:
            continue
        redone.add(reached)
        ahead += [reached.next, reached.default, reached.body]
        ahead += [*reached.cases.values(), *reached.branches]
        for fork in tasks_of[reached] if reached.task.type == plan.FORK_JOIN_DYNAMIC else ():
            suffix = fork.ref.removeprefix(fork.plain_ref)
            ahead += [run.generated.get(ref + suffix) for ref in fork.input.get("forkedTasks", ())]
        for join in joins_on[reached.ref]:
            wait(join)
    return (
        [task for node in redone for task in tasks_of[node]],
        [task for node in waiting - redone for task in tasks_of[node]],
    )


def skip(run: WorkflowRun, ref: str, request: SkipRequest) -> None:
    node = run.plan.nodes.get(ref)
    if node is None:
        raise NotFoundError(f"The definition of {run.id} has no task '{ref}'")
    if not run.is_live:
        raise ConflictError(f"Cannot skip '{ref}': {run.id} has ended as {run.execution.status}")
    if ref in run.current:
        raise ConflictError(f"Cannot skip '{ref}': it is already {run.current[ref].status}")
    spec = node.task
    if node.loop or (
        spec.type in plan.STRUCTURAL and spec.type not in (plan.DYNAMIC, plan.TERMINATE)
    ):
        raise InvalidError(f"Cannot skip '{ref}': it branches, joins, loops or is inside a loop")
    task = begin(run, node, spec.name if spec.type == plan.SIMPLE else spec.type, Executor.RULES)
    task.status, task.ended = TaskStatus.SKIPPED, run.now
    task.input, task.output = request.task_input, request.task_output
    task.ahead = task.handled = True
    run.touch(task)

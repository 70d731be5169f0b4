"""What a workflow does next: deal with each task that has ended, and start what follows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenuto.model.errors import InvalidError
from tenuto.model.flows import PYTHON_WORKFLOW
from tenuto.model.records import Executor, Redo, TaskRecord
from tenuto.model.tasks import CONDITION, SUB_WORKFLOW, SUCCESSFUL, Task, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.lifecycle import end
from tenuto.rules.tasks.retries import retry_delay_ms
from tenuto.rules.workflows import (
    dynamic,
    dynamic_fork,
    flow,
    fork,
    join,
    loop,
    plan,
    state,
    switch,
    work,
)
from tenuto.rules.workflows.inputs import begin, refuse
from tenuto.rules.workflows.plan import PlanNode
from tenuto.rules.workflows.run import WorkflowRun

# Each starts a node's task, and returns the nodes that start along with it.
OPERATORS: dict[str, Callable[[WorkflowRun, PlanNode], list[PlanNode]]] = {
    plan.SWITCH: switch.start,
    plan.DECISION: switch.start,
    plan.DO_WHILE: loop.start,
    plan.DYNAMIC: dynamic.start,
    plan.FORK_JOIN_DYNAMIC: dynamic_fork.start,
    plan.EXCLUSIVE_JOIN: join.start,
    plan.SET_VARIABLE: state.set_variable,
    plan.NOOP: state.noop,
    plan.FORK_JOIN: fork.start,
    plan.JOIN: join.start,
    plan.TERMINATE: state.terminate,
    PYTHON_WORKFLOW: flow.start,
}

# After this many moves a run commits and lets others have a turn. Its timer brings it back.
MOVES_PER_TURN = 100
OPERATIONS_PER_TURN = 100_000  # or sooner, if its expressions are slow

_ENDS_AS = {
    TaskStatus.TIMED_OUT: WorkflowStatus.TIMED_OUT,
    TaskStatus.CANCELED: WorkflowStatus.TERMINATED,
}


def decide(run: WorkflowRun) -> None:
    """A paused run keeps its ended tasks unhandled, so nothing new starts."""
    run.expression_operations = 0
    for _ in range(MOVES_PER_TURN):
        if run.execution.status is not WorkflowStatus.RUNNING or not _move(run):
            break
        if run.expression_operations > OPERATIONS_PER_TURN:
            break


def script_task(run: WorkflowRun, task: TaskRecord) -> Task:
    """The task that runs an operator's script. It sees no secret's value."""
    node = run.node_of(task)
    question = loop.question if node.task.type == plan.DO_WHILE else switch.question
    return Task(task.id, CONDITION, run.id, task.ref, input_data=question(run, node, task))


def _move(run: WorkflowRun) -> bool:
    """False if only news from outside can move the run."""
    if not run.tasks and run.plan.first:
        _start(run, run.plan.first)
    elif run.unhandled:
        _handle(run, run.unhandled.popleft())
    elif task := next(iter(run.answered.values()), None):
        _continue(run, task, loop.answered if task.type == plan.DO_WHILE else switch.answered)
    elif task := run.loop_with_ended_pass():
        _continue(run, task, loop.pass_ended)
    elif not run.unfinished:
        _conclude(run)
    elif run.only_joins_are_open():
        join.fail_stuck(run)
    else:
        return False
    return True


def _start(run: WorkflowRun, node: PlanNode) -> None:
    if (skipped := run.latest.get(node.ref)) and skipped.ahead:
        skipped.ahead = skipped.handled = False
        run.unhandled.append(skipped)
        run.touch(skipped)
        return
    with _failing_on_bad_input(run, node):
        for companion in OPERATORS.get(node.task.type, work.start)(run, node):
            _start(run, companion)


def _continue(
    run: WorkflowRun,
    task: TaskRecord,
    rule: Callable[[WorkflowRun, PlanNode, TaskRecord], list[PlanNode]],
) -> None:
    node = run.node_of(task)
    with _failing_on_bad_input(run, node):
        for first in rule(run, node, task):
            _start(run, first)


@contextmanager
def _failing_on_bad_input(run: WorkflowRun, node: PlanNode) -> Iterator[None]:
    """Fail the new task. Refusing the command would lose the result that led to it."""
    try:
        yield
    except InvalidError as error:
        task = run.latest.get(run.ref_and_iteration(node)[0]) or begin(
            run, node, node.task.type, Executor.RULES
        )
        refuse(run, task, f"The input of task '{node.ref}': {error}")


def _handle(run: WorkflowRun, task: TaskRecord) -> None:
    node = run.node_of(task)
    task.handled = True
    run.touch(task)
    if task.redo:
        _redo(run, node, task, task.redo)
        return
    if run.flow:
        flow.task_ended(run, run.flow, task)
        return
    if task.status not in SUCCESSFUL and not _goes_on_after_failure(run, node, task):
        return
    if node.task.type == plan.TERMINATE and task.status is TaskStatus.COMPLETED:
        state.end_workflow(run, task)
        return
    join.member_settled(run, task)
    if node.next and not task.followed and _leads_on(node, task):
        _start(run, node.next)


def _redo(run: WorkflowRun, node: PlanNode, task: TaskRecord, redo: Redo) -> None:
    run.redoing = task
    if redo.rerun:
        run.drop(task)
    if redo.rerun or node.task.type in OPERATORS:
        _start(run, node)
    else:
        with _failing_on_bad_input(run, node):
            work.retry(run, node, task, 0)
    run.redoing = task.redo = None
    if not redo.rerun and (attempt := run.latest[task.ref]) is not task:
        task.retried, attempt.followed = True, task.followed
        attempt.retry_of, attempt.retry_count = task.seq, task.retry_count + 1
        attempt.first_scheduled = 0  # `totalTimeoutSeconds` counts anew
        run.touch(attempt)


def _leads_on(node: PlanNode, task: TaskRecord) -> bool:
    if node.task.type in plan.SWITCHES:
        return not switch.took_branch(task)
    forked = node.task.type in plan.FORKS and task.status is TaskStatus.COMPLETED
    return not forked  # or its JOIN started with it


def _goes_on_after_failure(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> bool:
    if task.type == SUB_WORKFLOW and task.status is TaskStatus.TIMED_OUT:
        run.on_abandoned(task)  # a retry has a child of its own
    if (delay_ms := retry_delay_ms(run, task)) is not None:
        with _failing_on_bad_input(run, node):
            work.retry(run, node, task, delay_ms)
        return False
    # An AGENT task that gave up may have left its run going.
    at_work = (
        task.output.get("executionState") == "RUNNING" or task.output.get("state") == "unknown"
    )
    if task.status is TaskStatus.TIMED_OUT or at_work:
        run.on_abandoned(task)
    if task.fatal or not (node.task.optional or node.task.permissive):
        _fail(run, task)
        return False
    if node.task.optional:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS
    return True


def _conclude(run: WorkflowRun) -> None:
    """Nothing is left to do. A permissive task's failure counts only now."""
    failed = next((task for task in run.latest.values() if task.status not in SUCCESSFUL), None)
    if failed:
        _fail(run, failed)
    else:
        end(run, WorkflowStatus.COMPLETED)


def _fail(run: WorkflowRun, task: TaskRecord) -> None:
    reason = f"Task {task.id} failed with status: {task.status} and reason: '{task.reason}'"
    end(run, _ENDS_AS.get(task.status, WorkflowStatus.FAILED), reason)

"""What a workflow does next: deal with each task that has ended, and start what follows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import SUCCESSFUL, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.lifecycle import end, finish
from tenuto.rules.tasks.retries import retry_delay_ms
from tenuto.rules.workflows import fork, switch, terminate, work
from tenuto.rules.workflows.inputs import control_task
from tenuto.rules.workflows.plan import FORK_JOIN, JOIN, SWITCH, TERMINATE, Node
from tenuto.rules.workflows.run import WorkflowRun

# Each starts a node's task, and returns the nodes that start along with it.
OPERATORS: dict[str, Callable[[WorkflowRun, Node], list[Node]]] = {
    SWITCH: switch.start,
    FORK_JOIN: fork.start,
    JOIN: fork.start_join,
    TERMINATE: terminate.start,
}

# Conductor's server runs these itself, so no worker would ever come for them.
UNSUPPORTED = frozenset({
    "CALL_MCP_TOOL", "DECISION", "DO_WHILE", "DYNAMIC", "EXCLUSIVE_JOIN",
    "FORK_JOIN_DYNAMIC", "HTTP", "INLINE", "JSON_JQ_TRANSFORM", "LIST_MCP_TOOLS",
    "LLM_CHAT_COMPLETE", "LLM_TEXT_COMPLETE", "NOOP", "PULL_WORKFLOW_MESSAGES", "SET_VARIABLE",
    "START_WORKFLOW", "SUB_WORKFLOW", "WAIT",
})  # fmt: skip

_ENDS_AS = {
    TaskStatus.TIMED_OUT: WorkflowStatus.TIMED_OUT,
    TaskStatus.CANCELED: WorkflowStatus.TERMINATED,
}


def decide(run: WorkflowRun) -> None:
    if run.is_live and not run.tasks and run.plan.first:
        _start(run, run.plan.first)
    while run.is_live:
        if run.unhandled:
            _handle(run, run.unhandled.popleft())
        elif not run.unfinished:
            _conclude(run)
        elif len(run.unfinished) == len(run.outstanding):
            fork.fail_stuck_join(run)
        else:
            break


def _start(run: WorkflowRun, node: Node) -> None:
    start = _refuse if node.task.type in UNSUPPORTED else OPERATORS.get(node.task.type, work.start)
    with _failing_on_bad_input(run, node):
        for companion in start(run, node):
            _start(run, companion)


def _refuse(run: WorkflowRun, node: Node) -> list[Node]:
    reason = f"The task type {node.task.type} is not supported"
    task = control_task(run, node, node.task.type)
    finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
    return []


@contextmanager
def _failing_on_bad_input(run: WorkflowRun, node: Node) -> Iterator[None]:
    """The new task takes the blame. Refusing the step would lose the result that led to it."""
    try:
        yield
    except InvalidError as error:
        reason = f"The input of task '{node.ref}': {error}"
        finish(run, run.latest[node.ref], TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)


def _handle(run: WorkflowRun, task: TaskRecord) -> None:
    node = run.plan.nodes[task.ref]
    task.handled = True
    run.touch(task)
    if task.status not in SUCCESSFUL and not _goes_on_after_failure(run, node, task):
        return
    if node.task.type == TERMINATE and task.status is TaskStatus.COMPLETED:
        terminate.end_workflow(run, task)
        return
    fork.member_settled(run, task.ref)
    if node.next and _leads_on(node, task):
        _start(run, node.next)


def _leads_on(node: Node, task: TaskRecord) -> bool:
    if node.task.type == SWITCH:
        return not switch.took_branch(node, task)
    forked = node.task.type == FORK_JOIN and task.status is TaskStatus.COMPLETED
    return not forked  # or its JOIN started with it


def _goes_on_after_failure(run: WorkflowRun, node: Node, task: TaskRecord) -> bool:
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

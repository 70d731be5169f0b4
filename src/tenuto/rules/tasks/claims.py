"""Who holds a task.

A node claims a handler's task in the commit that makes it ready, and keeps it until it ends or is
parked. It claims a worker's task only while the reply to a poll is on its way. Either claim is
fenced by the task's poll count, so whoever held an earlier one can no longer report.
"""

from typing import NamedTuple

from tenuto.model.definitions import Permit
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import UNFINISHED, TaskStatus, queue_name
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.limits import admits, limits_of
from tenuto.rules.tasks.run import Run

# A task that takes its server down this often is more likely the cause than a bystander.
MOST_CLAIMS_LOST = 25
_POSTPONED_MS = 1000


class Claim(NamedTuple):
    seq: int
    node: str
    fence: int
    cancelling: bool
    failure_workflow: str = ""


def claim_on(task: TaskRecord) -> Claim | None:
    if not task.node:
        return None
    return Claim(task.seq, task.node, task.poll_count, task.owes_cancel, task.owes_failure_workflow)


def has_pending_cleanup(task: TaskRecord) -> bool:
    """Whether a node must still act for a task that has ended."""
    return task.owes_cancel or bool(task.owes_failure_workflow)


def held(run: Run, claim: Claim) -> TaskRecord | None:
    """The claimed task, if the claim still stands."""
    task = run.tasks.get(claim.seq)
    return task if task is not None and claim_on(task) == claim else None


def queue_of(task: TaskRecord) -> str | None:
    """The queue in which the task is waiting for a worker, if it is."""
    if (
        task.executor is Executor.WORKER
        and task.status is TaskStatus.SCHEDULED
        and not task.not_before
        and not task.held
    ):
        return queue_name(task.type, task.domain)
    return None


def dispatch(run: Run) -> None:
    """Claim the ready tasks that this node has a handler for. Limited ones and the rest queue.

    A draining node queues them all, for another node or the next boot to adopt.
    """
    draining = run.environment.draining
    ready, run.undispatched = run.undispatched, []
    for task in ready:
        runs_here = run.environment.has_handler(task.type) and not task.domain
        if has_pending_cleanup(task):
            task.node = run.environment.node
        elif task.status is not TaskStatus.SCHEDULED or task.held:
            continue
        elif task.asking and draining:  # an operator's script has no queue, so a timer offers it
            task.not_before = run.now + _POSTPONED_MS
        elif task.asking or (runs_here and not draining and not limits_of(task)):
            task.executor = Executor.HANDLER
            _take(run, task)
        else:
            task.executor = Executor.WORKER
        run.touch(task)


def adopt(run: Run, seq: int, permit: Permit = ()) -> None:
    """Offer a queued task to this node's handlers."""
    if seq in run.tasks and queue_of(run.tasks[seq]) and not run.environment.draining:
        task = run.tasks[seq]
        if not limits_of(task):
            run.undispatched.append(task)
            run.touch(task)
        elif admits(permit, task):
            task.executor = Executor.HANDLER
            _take(run, task, permit)
            run.touch(task)


def claim_for_worker(run: Run, seq: int, worker_id: str, permit: Permit = ()) -> TaskRecord | None:
    task = run.tasks.get(seq)
    if task is None or queue_of(task) is None:
        return None
    policy = task.policy
    run.on_poll(task)
    if not admits(permit, task):
        if task.policy != policy:
            run.touch(task)
        return None
    task.worker_id = worker_id
    _take(run, task, permit)
    run.touch(task)
    return task


def call_back_now(run: Run, task_type: str) -> int:
    """End the delays that workers of this type asked for. Returns how many there were."""
    tasks = run.unfinished.values()
    resting = [t for t in tasks if t.type == task_type and t.not_before and t.callback_seconds]
    for task in resting:
        task.callback_seconds = 0
        offer_again(run, task)
    return len(resting)


def settle(run: Run, claim: Claim) -> None:
    """End a claim: the worker has received its task, or the node has done its clean-up."""
    if task := held(run, claim):
        if task.owes_failure_workflow:  # that comes first, and a cancel may still be pending
            task.owes_failure_workflow = ""
        else:
            task.owes_cancel = False
        task.node = task.node if has_pending_cleanup(task) else ""
        run.touch(task)


def release(run: Run, claim: Claim) -> None:
    """Offer the task again under the same id: its claim ended without a result."""
    task = held(run, claim)
    if task is None:
        return
    if task.at_most_once and task.status in UNFINISHED:
        task.outcome_unknown = True
        finish(run, task, TaskStatus.FAILED, reason="The call was cut off before its result came")
    else:
        offer_again(run, task)


def hand_back(run: Run, claim: Claim) -> None:
    """Give up a claim between two calls, so nothing is lost and no outcome is unknown."""
    if task := held(run, claim):
        offer_again(run, task)


def offer_again(run: Run, task: TaskRecord) -> None:
    task.node, task.not_before = "", 0
    if task.status in UNFINISHED:
        task.status = TaskStatus.SCHEDULED
    run.undispatched.append(task)
    run.touch(task)


def release_node(run: Run, node: str) -> None:
    """Take back whatever a dead node held."""
    for task in [task for task in run.tasks.values() if task.node == node]:
        if task.status in UNFINISHED and not task.output:
            task.claims_lost += 1
        if task.status in UNFINISHED and task.claims_lost >= MOST_CLAIMS_LOST:
            reason = f"The server died {task.claims_lost} times while running this task"
            finish(run, task, TaskStatus.FAILED, reason=reason)
        elif claim := claim_on(task):
            release(run, claim)


def _take(run: Run, task: TaskRecord, permit: Permit = ()) -> None:
    if permit:
        run.changes.permits[task.seq] = permit
    task.status = TaskStatus.IN_PROGRESS
    task.node = run.environment.node
    task.poll_count += 1
    task.started = task.started or run.now
    task.callback_seconds = 0

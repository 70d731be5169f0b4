"""A task that only watches an idle run is parked: it has no claim, and needs no memory.

The task subscribes to that run, polls once more, and then gives up its claim. The commit that next
changes the run also makes it due, and it stays due until its waiters are woken. So neither a crash
nor a lost notification can leave a task parked.
"""

from tenuto.model.records import Executor, TaskRecord, Waiter
from tenuto.model.tasks import SUB_WORKFLOW, TaskResult, TaskStatus
from tenuto.rules.tasks.claims import Claim, held, offer_again
from tenuto.rules.tasks.limits import limits_of
from tenuto.rules.tasks.run import Run


def may_park(run: Run, waiter: Waiter) -> bool:
    task = run.by_id.get(waiter.task_id)
    return task is not None and _can_be_reclaimed(task)


def _can_be_reclaimed(task: TaskRecord) -> bool:
    """A task wakes under a new claim, which would cost these their slot or their one attempt."""
    return not (limits_of(task) or task.at_most_once)


def is_parked(task: TaskRecord) -> bool:
    return (
        task.executor is Executor.HANDLER
        and task.status is TaskStatus.IN_PROGRESS
        and not task.node
    )


def subscribe(watched: Run, waiter: Waiter) -> bool:
    """False if a node is working on the run, which will then soon move."""
    if not watched.is_live or any(task.node for task in watched.unfinished.values()):
        return False
    execution = watched.execution
    others = [each for each in execution.waiters if each.task_id != waiter.task_id]
    execution.waiters = [*others, waiter]
    watched.changes.execution = True
    return True


def park(run: Run, claim: Claim, result: TaskResult) -> None:
    if task := held(run, claim):
        task.node, task.callback_seconds = "", 0
        task.not_before = run.now + result.idle_seconds * 1000
        run.touch(task)


def notify_waiters(watched: Run) -> None:
    """Mark the waiters to be woken, if this transaction has anything for them to see."""
    execution = watched.execution
    if execution.waiters and (watched.changes.tasks or not watched.is_live):
        execution.to_wake, execution.waiters = execution.to_wake + execution.waiters, []
        watched.changes.execution = True


def wake(run: Run, waiter: Waiter) -> None:
    """Requeue even a claimed task: its last poll may be stale."""
    task = run.by_id.get(waiter.task_id)
    if task and task.poll_count == waiter.fence and task.status is TaskStatus.IN_PROGRESS:
        offer_again(run, task)


def wake_all(run: Run) -> None:
    """Wake the tasks that must pass a command on to the run's children, even after a crash."""
    for task in list(run.unfinished.values()):
        if is_parked(task) or _may_be_parking(task):
            offer_again(run, task)


def _may_be_parking(task: TaskRecord) -> bool:
    """Its last poll may have come just before the command."""
    watching = task.type == SUB_WORKFLOW and task.node and task.sub_workflow_id
    return bool(watching) and _can_be_reclaimed(task)


def note_woken(watched: Run, woken: list[Waiter]) -> None:
    execution = watched.execution
    execution.to_wake = [each for each in execution.to_wake if each not in woken]
    watched.changes.execution = True

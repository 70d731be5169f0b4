"""An operator's commands, as far as they are the same for workflows and agent runs."""

from collections.abc import Container, Iterable

from tenuto.model.errors import ConflictError
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.records.reopenings import Ending, Reopening
from tenuto.model.tasks import SUCCESSFUL, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.claims import has_pending_cleanup
from tenuto.rules.tasks.lifecycle import end, schedule
from tenuto.rules.tasks.parking import wake_all
from tenuto.rules.tasks.run import Run


def suspend(run: Run) -> None:
    if not run.is_live:
        raise ConflictError(f"Cannot pause {run.id}: it has ended as {run.execution.status}")
    run.execution.status = WorkflowStatus.PAUSED
    wake_all(run)
    run.changes.execution = True


def resume(run: Run) -> None:
    if run.execution.status is not WorkflowStatus.PAUSED:
        raise ConflictError(f"Cannot resume {run.id}: it is {run.execution.status}, not PAUSED")
    wake_all(run)
    _set_running(run)


def reset_callbacks(run: Run) -> None:
    """Offer at once the tasks that are waiting out a delay."""
    for task in [task for task in run.unfinished.values() if task.not_before]:
        if task.executor is Executor.RULES:  # a WAIT, which would never end without its time
            continue
        if not task.started:
            task.start_delay_ms = run.now - task.scheduled
        task.not_before = task.callback_seconds = 0
        run.undispatched.append(task)
        run.touch(task)


def require_ended(run: Run, command: str) -> None:
    if run.is_live:
        raise ConflictError(f"Cannot {command} {run.id}: it is still {run.execution.status}")


def is_cancelling(run: Run) -> bool:
    return any(map(has_pending_cleanup, run.tasks.values()))


def require_at_rest(run: Run, command: str) -> None:
    """A cancel that is on its way would be lost with its task, or would hit the reopened work."""
    require_ended(run, command)
    if is_cancelling(run):
        raise ConflictError(f"Cannot {command} {run.id} yet: it is cancelling what it began")


def reopen(run: Run, going_on: Container[str] = ()) -> None:
    execution, reopening = run.execution, _reopening(run, going_on)
    earlier = execution.reopenings
    if execution.reopened and not earlier:
        earlier = [Reopening("unknown", execution.reopened)]
    execution.reopenings = [reopening] if reopening.command == "restart" else [*earlier, reopening]
    execution.reopened, execution.ended, execution.output = run.now, 0, {}
    execution.reason = execution.ended_by = ""
    run.changes.rewritten = True
    _set_running(run)


def _reopening(run: Run, going_on: Container[str]) -> Reopening:
    execution, agent = run.execution, run.execution.agent
    if not run.tasks:
        return Reopening(
            "restart",
            run.now,
            tasks_dropped=execution.tasks_dropped,
            epoch=execution.epoch,
            variables=execution.variables,
            prompt_tokens=agent.prompt_tokens if agent else 0,
            completion_tokens=agent.completion_tokens if agent else 0,
        )
    if any(task.redo and task.redo.rerun for task in run.latest.values()):
        return Reopening("rerun", run.now)
    endings = {
        task.id: Ending(task.status, task.ended, task.interrupted)
        for task in run.latest.values()
        if task.interrupted or task.failed_run or task.status not in SUCCESSFUL
    }
    return Reopening(
        "retry",
        run.now,
        execution.status,
        execution.ended,
        tasks=len(run.tasks),
        interventions=len(agent.control.interventions) if agent else 0,
        endings=endings,
        going_on=[task_id for task_id in endings if task_id in going_on],
    )


def reopen_in_place(run: Run, task: TaskRecord) -> None:
    """For a task that only waits. A person's keeps its id, so an answer meant for it still fits."""
    task.started = task.ended = task.first_scheduled = task.start_delay_ms = 0
    task.scheduled, task.reason = run.now, ""
    task.handled = task.interrupted = task.fatal = False
    task.status = TaskStatus.SCHEDULED
    if question := run.pauses.get(task.id):
        question.closed = 0
        run.open_pauses[question.id] = run.changes.pauses[question.id] = question
    schedule(run, task)


def hand_back_to_rules(run: Run, task: TaskRecord) -> None:
    task.handled = task.interrupted = False
    run.touch(task)


def supersede(run: Run, tasks: Iterable[TaskRecord]) -> None:
    """Delete tasks that are to be done again. The new epoch gives their successors new keys."""
    for task in list(tasks):
        run.drop(task)
    run.execution.epoch += 1


def _set_running(run: Run) -> None:
    execution = run.execution
    if execution.deadline:
        execution.deadline += run.now - (execution.clock_started or execution.created)
    execution.clock_started = run.now
    execution.status = WorkflowStatus.RUNNING
    run.changes.execution = True


def terminate(run: Run, reason: str, actor: str) -> None:
    """A run that has already failed keeps its own status and reason, which say more."""
    if run.execution.status is WorkflowStatus.COMPLETED:
        raise ConflictError(f"Cannot terminate {run.id}: it has completed")
    if run.is_live:
        run.execution.ended_by = actor
        end(run, WorkflowStatus.TERMINATED, reason)

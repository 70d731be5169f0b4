"""Results, from handlers, workers and people."""

from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.pacing import QUEUE_AGAIN
from tenuto.model.passthrough import PASSTHROUGH
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import MODEL_TYPES, REPORTABLE, UNFINISHED, TaskResult, TaskStatus
from tenuto.rules.tasks.claims import Claim, held, offer_again
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.limits import lends_slot
from tenuto.rules.tasks.run import Run


def from_handler(run: Run, claim: Claim, result: TaskResult) -> bool:
    """Record a handler's result. False if its claim was lost, in which case nothing changes."""
    task = held(run, claim)
    if task is None:
        return False
    if task.type in MODEL_TYPES and QUEUE_AGAIN in result.output_data:
        offer_again(run, task)  # with a new claim, so its limits and budgets count a new request
        return True
    had_no_slot = lends_slot(task)
    (note_answer if task.asking else _record)(run, task, result)
    if had_no_slot and not lends_slot(task) and task.status is TaskStatus.IN_PROGRESS:
        offer_again(run, task)
    return True


def from_outside(run: Run, result: TaskResult, actor: str) -> TaskRecord:
    """Record an update that came through the API. One for a finished task changes nothing."""
    task = run.by_id.get(result.task_id)
    if task is None:
        raise NotFoundError(f"No such task found by id: {result.task_id}")
    if not result.extend_lease and result.status not in REPORTABLE:
        raise InvalidError(f"A result's `status` must be one of {', '.join(REPORTABLE)}")
    if task.status not in UNFINISHED:
        return task
    if not run.takes_updates(task):
        raise ConflictError(f"Task '{task.ref}' is run by the server, and takes no updates")
    if result.extend_lease:
        run.touch(task)
        return task

    task.worker_id = result.worker_id or task.worker_id
    if pause := run.open_pauses.get(task.id):
        pause.answered_by = actor
    # A passthrough worker reports progress and works on. A second delivery would be paid for twice.
    works_on = task.step == PASSTHROUGH and not result.callback_after_seconds
    keeps_it = works_on or task.at_most_once
    if (
        result.status is TaskStatus.IN_PROGRESS
        and task.executor is Executor.WORKER
        and not keeps_it
    ):
        _hand_back(run, task, result.callback_after_seconds)
    _record(run, task, result)
    if task.executor is Executor.HANDLER and task.status not in UNFINISHED:
        run.on_abandoned(task)
    return task


def by_reference(
    run: Run, ref: str, status: TaskStatus, output: Json, worker_id: str
) -> TaskResult:
    """The result that an update by reference stands for. It adds to the output so far."""
    task = run.latest.get(ref) or run.current.get(ref)
    if task is None:
        waiting = ", ".join(task.ref for task in run.unfinished.values()) or "none"
        raise NotFoundError(f"No task '{ref}' has started in {run.id} (unfinished: {waiting})")
    if task.status not in UNFINISHED:
        raise ConflictError(f"Task '{ref}' has already ended as {task.status}")
    return TaskResult(run.id, task.id, status, task.output | output, worker_id=worker_id)


def _record(run: Run, task: TaskRecord, result: TaskResult) -> None:
    assert result.status is not None
    task.sub_workflow_id = result.sub_workflow_id or task.sub_workflow_id
    task.output = result.output_data
    if result.status is TaskStatus.FAILED:
        task.outcome_unknown = result.outcome_unknown
    if result.async_complete and result.status is TaskStatus.COMPLETED:
        task.executor, task.node = Executor.CALLEE, ""  # with no claim, no restart repeats the call
    elif result.status is not TaskStatus.IN_PROGRESS:
        finish(run, task, result.status, reason=result.reason_for_incompletion)
    if result.status in (TaskStatus.IN_PROGRESS, TaskStatus.FAILED):
        task.callback_seconds = result.callback_after_seconds
    run.touch(task)


def note_answer(run: Run, task: TaskRecord, result: TaskResult) -> None:
    """A script has run for an operator, which now goes back to the rules."""
    ran = result.status is TaskStatus.COMPLETED
    task.answer = result.output_data if ran else {"error": result.reason_for_incompletion}
    task.asking, task.executor, task.node = False, Executor.RULES, ""
    run.touch(task)


def _hand_back(run: Run, task: TaskRecord, callback_seconds: int) -> None:
    task.status = TaskStatus.SCHEDULED
    task.node = ""
    task.not_before = run.now + callback_seconds * 1000 if callback_seconds else 0

"""The causes that a run's own rows show."""

from urllib.parse import quote

from tenuto.model.causes import Cause, CauseKind
from tenuto.model.codec import as_text, iso_time
from tenuto.model.pacing import PACED
from tenuto.model.records import Executor, Kind, Pause, TaskRecord
from tenuto.model.tasks import (
    AGENT,
    HUMAN,
    LLM_CHAT_COMPLETE,
    MODEL_TYPES,
    PULL_WORKFLOW_MESSAGES,
    SUB_WORKFLOW,
)
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import pauses
from tenuto.rules.tasks.parking import is_parked
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.plan import WAIT

AWAITING_MODEL = Cause(CauseKind.WORKING, "Waiting for the model's reply", "Wait")
_LONGEST_QUESTION = 1000


def of_run(run: Run) -> Cause | None:
    execution = run.execution
    if execution.status is WorkflowStatus.PAUSED:
        paused_id = execution.parent_id if execution.parent_paused else run.id
        advice = f"Resume it: PUT /api/workflow/{paused_id}/resume"
        return Cause(CauseKind.PAUSED, f"An operator has paused the run{_going_on(run)}", advice)
    if run.is_live:
        return None
    message = f"The run has ended as {execution.status}: {execution.reason}".removesuffix(": ")
    completed = execution.status is WorkflowStatus.COMPLETED
    advice = "Nothing to do" if completed else f"To go on: POST /api/workflow/{run.id}/retry"
    return Cause(CauseKind.ENDED, message, advice, since=execution.ended)


def _going_on(run: Run) -> str:
    """An agent's children pause with it. A workflow's do not."""
    calls = (task for task in run.unfinished.values() if task.type in (SUB_WORKFLOW, AGENT))
    begun = [task.ref for task in calls if task.started]
    if run.execution.kind is Kind.AGENT or not begun:
        return ""
    if len(begun) == 1:
        return f". Its child run in '{begun[0]}' is not paused by that, and goes on"
    return f". Its {len(begun)} child runs are not paused by that, and go on"


def of_task(run: Run, task: TaskRecord) -> Cause | None:
    """For an unfinished task in no queue. An operator, such as a JOIN, only waits for others."""
    if task.type == PULL_WORKFLOW_MESSAGES:
        advice = f"Send one: POST /api/workflow/{run.id}/messages"
        return Cause(CauseKind.MESSAGE, "Waiting for a message", advice)
    if pause := run.open_pauses.get(task.id):
        return _person(task, pause)
    if task.executor is Executor.CALLEE:
        return _update(run, task, "The call was made, and whoever got it has yet to report back")
    if task.type == WAIT and task.not_before:
        message = f"Waiting until {iso_time(task.not_before)}"
        advice = f"Wait, or end it now: {_completion(run, task)}"
        return Cause(CauseKind.TIMER, message, advice, until=task.not_before)
    if task.type == WAIT:
        return _update(run, task, "This WAIT has no time, so only an update ends it")
    if task.executor is Executor.RULES:
        return None
    if task.type == AGENT and task.output:
        return _remote_agent(task)
    return _delay(run, task) if task.not_before and not is_parked(task) else _work(task)


def _person(task: TaskRecord, pause: Pause) -> Cause:
    question = pauses.prompt_for(pause) or as_text(
        task.input.get("question") or f"{HUMAN} '{task.ref}'"
    )
    return Cause(
        CauseKind.PERSON,
        f"Waiting for a person: {question[:_LONGEST_QUESTION]}",
        f"Answer it: POST /api/inbox/{pause.id}/answer",
        details={"pauseId": pause.id},
    )


def _update(run: Run, task: TaskRecord, message: str) -> Cause:
    return Cause(CauseKind.UPDATE, message, f"To end it: {_completion(run, task)}")


def _completion(run: Run, task: TaskRecord) -> str:
    return f"POST /api/tasks/{run.id}/{quote(task.ref, safe='')}/COMPLETED"


def _remote_agent(task: TaskRecord) -> Cause:
    """What an AGENT task knows of a run that cannot be looked into from here."""
    remote_id = task.output.get("executionId") or task.output.get("taskId")
    message = f"The agent's run {remote_id} was last seen as '{task.output.get('state')}'"
    return Cause(CauseKind.REMOTE_AGENT, message, "Ask the server that runs the agent")


def _delay(run: Run, task: TaskRecord) -> Cause:
    until = iso_time(task.not_before)
    advice = f"Wait, or try it now: POST /api/workflow/{run.id}/resetcallbacks"
    if not task.started and (failed := run.tasks.get(task.retry_of)):
        error, attempt = failed.reason or failed.status, task.retry_count + 1
        message = f"Backing off until {until}, before attempt {attempt}, after this error: {error}"
        details = {"attempt": attempt, "error": error}
        return Cause(CauseKind.BACKOFF, message, advice, until=task.not_before, details=details)
    why = "Its worker asked to be called back at" if task.started else "Its start is delayed until"
    return Cause(CauseKind.TIMER, f"{why} {until}", advice, until=task.not_before)


def _work(task: TaskRecord) -> Cause:
    if task.executor is Executor.WORKER:
        worker = f"The worker '{task.worker_id}'" if task.worker_id else "A worker"
        message = f"{worker} has the task, and was last heard from at {iso_time(task.updated)}"
        return Cause(CauseKind.WORKING, message, "Wait, or check that the worker is alive")
    if task.type in MODEL_TYPES and (model := task.output.get(PACED)):
        message = f"Queued for '{model}', whose provider limits the rate of calls"
        advice = "Wait, or ask the provider for a higher limit"
        return Cause(CauseKind.LIMIT, message, advice, details={"setting": "pace", "model": model})
    if task.type == LLM_CHAT_COMPLETE:
        return AWAITING_MODEL
    return Cause(CauseKind.WORKING, f"The server is running {task.type}", "Wait")

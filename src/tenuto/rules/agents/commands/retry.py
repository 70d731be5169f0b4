"""An operator's retry and restart of an agent's run."""

from collections.abc import Mapping

from tenuto.model.errors import ConflictError
from tenuto.model.records import AgentState, Executor, TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, SUB_WORKFLOW, SUCCESSFUL, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.tasks import commands
from tenuto.rules.tasks.lifecycle import schedule
from tenuto.rules.tasks.retries import next_attempt


def check_retry(run: AgentRun) -> None:
    _require_reopenable(run, "retry")
    if run.execution.status is WorkflowStatus.COMPLETED:
        raise ConflictError(f"Cannot retry {run.id}: it has completed")
    refuse_if_stopped(run)


def refuse_if_stopped(run: AgentRun) -> None:
    """A stop drops the checks and calls that were to come, so there is no step to go on from."""
    if run.stopping and _has_ended_badly(run):
        raise ConflictError(f"Cannot retry {run.id}: it was stopped. Restart it to begin again")


def retry(run: AgentRun, reopened: Mapping[str, int]) -> None:
    """Go on from the step where the run stopped. No finished call is made again.

    A child that was told to stop only completes its stop, so that its parent can go on.
    `reopened` says when the same command reopened a task's child.
    """
    if not run.stopping or run.execution.root_id == run.id or not _has_ended_badly(run):
        check_retry(run)
    commands.require_at_rest(run, "retry")
    commands.reopen(run)
    last = next(reversed(run.tasks.values()))
    for task in list(run.latest.values()):
        unanswered = task.type == LLM_CHAT_COMPLETE and task.status is not TaskStatus.COMPLETED
        if _was_cut_short(run, task) and task.executor is Executor.PERSON:
            commands.reopen_in_place(run, task)
        elif is_tried_again(run, task) or (unanswered and task is last and not run.stopping):
            attempt = next_attempt(run, task, 0)
            attempt.first_scheduled = 0
            attempt.sub_workflow_id = task.sub_workflow_id  # a child goes on from where it stopped
            # An attempt reopens only a child that ended before it was scheduled.
            attempt.scheduled = reopened.get(task.id, run.now)
            run.touch(task)
            schedule(run, attempt)
        elif task.interrupted:
            commands.hand_back_to_rules(run, task)
    pauses.announce(run)


def is_tried_again(run: AgentRun, task: TaskRecord) -> bool:
    """A child that failed beside the one that ended the run would only end it again."""
    also_failed = task.interrupted and task.type == SUB_WORKFLOW and task.status not in SUCCESSFUL
    return _was_cut_short(run, task) or (not run.stopping and (task.failed_run or also_failed))


def _was_cut_short(run: AgentRun, task: TaskRecord) -> bool:
    cancelled = task.interrupted and task.status is TaskStatus.CANCELED
    return cancelled and not task.in_doubt and not run.stopping


def _has_ended_badly(run: AgentRun) -> bool:
    return not run.is_live and run.execution.status is not WorkflowStatus.COMPLETED


def retry_for(run: AgentRun, workflow_id: str) -> bool:
    """Reopen the run if this workflow owns it. False if it was cancelled before it began."""
    owner = run.state.owner
    if _has_ended_badly(run) and run.tasks and owner and owner.workflow_id == workflow_id:
        retry(run, {})
    return bool(run.tasks)


def restart(run: AgentRun, last_event: int) -> None:
    _require_reopenable(run, "restart")
    commands.supersede(run, run.tasks.values())
    run.forget_messages()
    before = run.state
    run.execution.agent = AgentState(
        prompt_tokens=before.prompt_tokens,  # what was spent stays spent
        completion_tokens=before.completion_tokens,
        owner=before.owner,
        stream_after=last_event,
    )
    run.execution.variables, run.execution.parent_paused = run.input["context"], False
    commands.reopen(run)


def _require_reopenable(run: AgentRun, command: str) -> None:
    commands.require_at_rest(run, command)
    if not run.tasks:
        raise ConflictError(f"Cannot {command} {run.id}: it was cancelled before it began")

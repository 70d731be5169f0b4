"""An operator's retry and restart of an agent's run."""

from tenuto.model.errors import ConflictError
from tenuto.model.records import AgentProgress, Doer
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks import commands
from tenuto.rules.tasks.lifecycle import schedule
from tenuto.rules.tasks.retries import next_attempt


def retry(run: AgentRun) -> None:
    """Go on from the step where the run stopped. No finished call is made again."""
    _require_reopenable(run, "retry")
    if run.execution.status is WorkflowStatus.COMPLETED:
        raise ConflictError(f"Cannot retry {run.id}: it has completed")
    commands.reopen(run)
    last = next(reversed(run.tasks.values()))
    for task in list(run.latest.values()):
        cut_short = task.overtaken and task.status is TaskStatus.CANCELED and not task.in_doubt
        unanswered = task.type == LLM_CHAT_COMPLETE and task.status is not TaskStatus.COMPLETED
        if cut_short and task.doer is Doer.PERSON:
            commands.reopen_in_place(run, task)
        elif cut_short or task.failed_run or (unanswered and task is last):
            attempt = next_attempt(run, task, 0)
            attempt.first_scheduled = 0
            attempt.sub_workflow_id = task.sub_workflow_id  # a child goes on from where it stopped
            run.touch(task)
            schedule(run, attempt)
        elif task.overtaken:
            commands.hand_back_to_rules(run, task)
    pauses.announce(run)


def retry_for(run: AgentRun, workflow_id: str) -> bool:
    """Reopen the run if this workflow owns it. False if it was cancelled before it began."""
    owner = run.progress.owner
    stopped = not run.is_live and run.execution.status is not WorkflowStatus.COMPLETED
    if stopped and run.tasks and owner is not None and owner.workflow_id == workflow_id:
        retry(run)
    return bool(run.tasks)


def restart(run: AgentRun, last_event: int) -> None:
    _require_reopenable(run, "restart")
    commands.supersede(run, run.tasks.values())
    run.forget_messages()
    before = run.progress
    run.execution.agent = AgentProgress(
        prompt_tokens=before.prompt_tokens,  # what was spent stays spent
        completion_tokens=before.completion_tokens,
        owner=before.owner,
        stream_after=last_event,
    )
    run.execution.variables = run.input["context"]
    commands.reopen(run)


def _require_reopenable(run: AgentRun, command: str) -> None:
    commands.require_at_rest(run, command)
    if not run.tasks:
        raise ConflictError(f"Cannot {command} {run.id}: it was cancelled before it began")

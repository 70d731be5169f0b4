"""An operator's retry, given again in a playback."""

from collections import deque
from collections.abc import Callable

from tenuto.model.recordings import Answer
from tenuto.model.records import TaskRecord
from tenuto.model.records.reopenings import Reopening
from tenuto.model.tasks import UNFINISHED, TaskStatus
from tenuto.rules.advance import rebuilt
from tenuto.rules.agents import AgentRun, agent_retry
from tenuto.rules.tasks.lifecycle import end
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.commands import retry as workflow_retry
from tenuto.rules.workflows.run import WorkflowRun


def answer_before(retry: Reopening, task_id: str, answer: Answer | None) -> Answer | None:
    """What the rules were given for this task before the run ended. `answer` is its last."""
    if (ending := retry.endings.get(task_id)) is None:
        return answer
    if ending.interrupted:
        failed_run = answer and answer.outcome_unknown and ending.status is not TaskStatus.CANCELED
        return answer if failed_run else None
    if answer is None or answer.time != ending.time:  # it was reopened in place
        return Answer(ending.status, ending.time)
    return answer


def retry_again(
    run: Run, retry: Reopening, answer_to: Callable[[TaskRecord], Answer | None]
) -> Run:
    if run.is_live:  # it was terminated, or ran out of time or budget
        run.now = max(run.now, retry.ended)
        end(run, retry.status)
    for task in run.tasks.values():
        task.owes_cancel, task.owes_failure_workflow = False, ""
        task.poll_count = int(bool(task.started))
        ending = retry.endings.get(task.id)
        if ending and task.interrupted and task.status is not ending.status:
            # Its result was in, and the run ended before the rules came to it.
            task.status = ending.status
            if answer := answer_to(task):
                task.output, task.reason = answer.output, answer.reason
    run.now = max(run.now, retry.time)
    if isinstance(run, WorkflowRun):
        workflow_retry.retry(run, retry.going_on)
        return rebuilt(run)
    assert isinstance(run, AgentRun)
    agent_retry.retry(run, {})
    ended = (task for task in run.tasks.values() if task.status not in UNFINISHED)
    run.unhandled = deque(task for task in ended if not task.handled)
    return run

"""What happens when a run's time comes. An early or repeated call changes nothing."""

from tenuto.model.agent_controls import BY_DEADLINE
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.claims import offer_again
from tenuto.rules.tasks.deadlines import Deadline, first_deadline
from tenuto.rules.tasks.lifecycle import end, finish
from tenuto.rules.tasks.run import Run


def ring_alarms(run: Run) -> None:
    execution = run.execution
    if 0 < run.deadline <= run.now:
        seconds = (execution.deadline - (execution.clock_started or execution.created)) // 1000
        end(run, WorkflowStatus.TIMED_OUT, f"Timed out after {seconds} s (timeoutSeconds)")
    while (alarm := run.earliest_alarm()) and alarm[0] <= run.now:
        task = alarm[1]
        deadline = first_deadline(task)
        if deadline and deadline.at <= run.now:
            _reach_deadline(run, task, deadline)
        elif task.executor is Executor.RULES:  # a WAIT
            finish(run, task, TaskStatus.COMPLETED)
        else:
            offer_again(run, task)


def _reach_deadline(run: Run, task: TaskRecord, deadline: Deadline) -> None:
    pause = run.open_pauses.get(task.id)
    if pause and pause.default is not None:
        pause.answered_by = BY_DEADLINE
        finish(run, task, TaskStatus.COMPLETED, pause.default)
    else:
        time_out(run, task, deadline)


def time_out(run: Run, task: TaskRecord, deadline: Deadline) -> None:
    task.fatal = deadline.fatal
    reason = f"Timed out after {deadline.seconds} s ({deadline.setting})"
    finish(run, task, TaskStatus.TIMED_OUT, reason=reason)

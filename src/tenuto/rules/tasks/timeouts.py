"""What happens when a run's time comes. An early or repeated look finds nothing to do."""

from tenuto.model.records import Doer
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.tasks.deadlines import first_deadline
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
            task.fatal = deadline.fatal
            reason = f"Timed out after {deadline.seconds} s ({deadline.setting})"
            finish(run, task, TaskStatus.TIMED_OUT, reason=reason)
        elif task.doer is Doer.RULES:  # a WAIT
            finish(run, task, TaskStatus.COMPLETED)
        else:
            task.not_before = 0
            run.undispatched.append(task)
            run.touch(task)

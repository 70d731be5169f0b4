"""A run under test: mocks end its tasks, and nothing that it does reaches the outside."""

from msgspec.structs import replace

from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import INLINE, JSON_JQ_TRANSFORM, LAMBDA, SUB_WORKFLOW, TaskStatus
from tenuto.model.workflows import TaskMock
from tenuto.rules.tasks.deadlines import Deadline, first_deadline
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.run import Run
from tenuto.rules.tasks.timeouts import time_out

_HARMLESS = (SUB_WORKFLOW, INLINE, JSON_JQ_TRANSFORM, LAMBDA)


def stand_in(run: Run) -> bool:
    """End one open task that has a mock left. False if there is none."""
    test = run.execution.test
    if test is None:
        return False
    mocks = test.task_ref_to_mock_output
    for task in run.unfinished.values():
        ref = task.ref if task.ref in mocks else task.plain_ref
        if mocks.get(ref) and run.takes_updates(task):
            mock, *rest = mocks[ref]
            run.execution.test = replace(test, task_ref_to_mock_output=mocks | {ref: rest})
            _play(run, task, mock)
            return True
        reaches_out = (
            task.executor is not Executor.RULES and not task.asking and task.type not in _HARMLESS
        )
        if reaches_out and task.domain != run.id:
            task.domain = run.id  # where neither a handler nor a worker looks
            run.touch(task)
    return False


def lacks_mock(run: Run, task: TaskRecord) -> bool:
    """Whether only the outside could end this open task."""
    return task.domain == run.id or task.executor is Executor.PERSON


def _play(run: Run, task: TaskRecord, mock: TaskMock) -> None:
    if deadline := _missed_deadline(run, task, mock):
        time_out(run, task, deadline)
    else:
        finish(run, task, TaskStatus(mock.status), mock.output)


def _missed_deadline(run: Run, task: TaskRecord, mock: TaskMock) -> Deadline | None:
    """Date the task back, as if the mock's times had passed."""
    started = run.now - mock.execution_time
    task.scheduled, task.start_delay_ms = started - mock.queue_wait_time, 0
    if (deadline := first_deadline(task)) and deadline.at <= started:
        return deadline
    task.status, task.started, task.updated = TaskStatus.IN_PROGRESS, started, started
    deadline = first_deadline(task)
    return deadline if deadline and deadline.at <= run.now else None

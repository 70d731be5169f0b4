"""How an operator gets a script's result without running it in a step.

The operator's own task is claimed like a handler's, so after a crash it is simply asked again.
"""

from tenuto.model.codec import Json
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.workflows.run import WorkflowRun


def ask(run: WorkflowRun, task: TaskRecord) -> None:
    task.asking, task.executor, task.status = True, Executor.HANDLER, TaskStatus.SCHEDULED
    run.undispatched.append(task)
    run.touch(task)


def take_answer(run: WorkflowRun, task: TaskRecord) -> Json:
    """Either a `result` or an `error`."""
    answer, task.answer = task.answer, None
    assert answer is not None
    run.touch(task)
    return answer

"""HUMAN, WAIT and PULL_WORKFLOW_MESSAGES. Under a limit, each queues before its wait begins."""

from tenuto.model.errors import InvalidError
from tenuto.model.records import Executor, HumanTask, TaskRecord
from tenuto.model.slots import Permit
from tenuto.model.tasks import HUMAN, PULL_WORKFLOW_MESSAGES, WAITING_TYPES
from tenuto.rules.tasks import posted_messages
from tenuto.rules.tasks.claims import queue_of
from tenuto.rules.tasks.lifecycle import open_pause, schedule
from tenuto.rules.tasks.limits import admits, follow_definition, limits_of
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows import wait
from tenuto.rules.workflows.inputs import refuse
from tenuto.rules.workflows.run import WorkflowRun

TYPES = WAITING_TYPES


def start(run: WorkflowRun, task: TaskRecord) -> None:
    """Raises `InvalidError` if the task's input is wrong."""
    follow_definition(task, run.surroundings.task_def(task.name))
    if limits_of(task):
        task.executor = Executor.WORKER
        run.touch(task)
    else:
        _begin(run, task)


def admit(run: Run, seq: int, permit: Permit = ()) -> None:
    task = run.tasks.get(seq)
    if isinstance(run, WorkflowRun) and task and queue_of(task) and admits(permit, task):
        run.changes.permits[seq] = permit
        try:
            _begin(run, task)
        except InvalidError as error:
            refuse(run, task, str(error))


def _begin(run: WorkflowRun, task: TaskRecord) -> None:
    if task.type == PULL_WORKFLOW_MESSAGES:
        posted_messages.begin_pull(run, task)
        return
    if task.type == HUMAN:
        task.executor = Executor.PERSON
        open_pause(run, task, HumanTask())
    else:
        task.executor = Executor.RULES
        wait.set_alarm(run, task)
    schedule(run, task)

"""Messages posted to a run, and the tasks that take them.

A message leaves the run's list in the commit that completes its task, so it is taken exactly once.
"""

from typing import Annotated

from msgspec import Meta

from tenuto.model.codec import Json, encode, iso_time
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.model.limits import MAX_POSTED_BYTES, MAX_POSTED_MESSAGES
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.model.wire import Wire, convert
from tenuto.rules.tasks.lifecycle import finish, schedule
from tenuto.rules.tasks.run import Run


class _Pull(Wire):
    batch_size: Annotated[int, Meta(ge=1)] = 1


def post(run: Run, payload: Json) -> str:
    if not run.is_live:
        raise ConflictError(f"Run {run.id} is {run.execution.status}, and takes no messages")
    message_id = run.environment.new_id()
    message = _message(run, message_id, payload)
    if len(encode(message)) > MAX_POSTED_BYTES:
        raise InvalidError(f"A message cannot be over {MAX_POSTED_BYTES} bytes")
    posted = [*run.execution.posted, message]
    if len(posted) > MAX_POSTED_MESSAGES or len(encode(posted)) > MAX_POSTED_BYTES:
        raise ConflictError(
            f"Run {run.id} has too many unread messages: "
            f"the limits are {MAX_POSTED_MESSAGES} messages and {MAX_POSTED_BYTES} bytes"
        )
    run.execution.posted = posted
    run.changes.execution = True
    for task in [task for task in run.unfinished.values() if task.type == PULL_WORKFLOW_MESSAGES]:
        _pull(run, task)
    return message_id


def begin_pull(run: Run, task: TaskRecord) -> None:
    """Raises `InvalidError` if the task's input is wrong."""
    task.executor = Executor.RULES
    schedule(run, task)
    _pull(run, task)


def _pull(run: Run, task: TaskRecord) -> None:
    size = convert(task.input, _Pull).batch_size
    if run.execution.posted:
        finish(run, task, TaskStatus.COMPLETED, take(run, size))


def take(run: Run, size: int) -> Json:
    """The output of a task that takes up to `size` messages."""
    batch, run.execution.posted = run.execution.posted[:size], run.execution.posted[size:]
    run.changes.execution = True
    return _output(batch)


def hand_over(run: Run, payload: Json) -> Json:
    """The output of a task that is sent a message of its own, past those that wait."""
    return _output([_message(run, run.environment.new_id(), payload)])


def _output(batch: list[Json]) -> Json:
    return {"messages": batch, "count": len(batch)}


def _message(run: Run, message_id: str, payload: Json) -> Json:
    return {
        "id": message_id,
        "workflowId": run.id,
        "payload": payload,
        "receivedAt": iso_time(run.now),
    }

"""An operator's retry, restart or rerun. Each overwrites some history, which a replay needs."""

from typing import Literal

from tenuto.model.codec import Json
from tenuto.model.records.base import Record
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus


class Ending(Record):
    """How a task stood when its run was reopened."""

    status: TaskStatus
    time: int
    interrupted: bool = False


class Reopening(Record):
    # A rerun of everything is a restart. `unknown` stands for those from before these were kept.
    command: Literal["retry", "restart", "rerun", "unknown"]
    time: int
    # For a retry: how the run had ended.
    status: WorkflowStatus = WorkflowStatus.FAILED
    ended: int = 0
    tasks: int = 0  # how many it had
    interventions: int = 0
    endings: dict[str, Ending] = {}  # by id, of the tasks that the retry may take up
    going_on: list[str] = []  # the tasks whose own runs were followed again
    # For a restart: what the new beginning inherits.
    tasks_dropped: int = 0
    epoch: int = 0
    variables: Json = {}
    prompt_tokens: int = 0
    completion_tokens: int = 0

"""Why a run is not moving."""

from enum import StrEnum

from tenuto.model.codec import Json
from tenuto.model.wire import Wire
from tenuto.model.workflows import WorkflowStatus


class CauseKind(StrEnum):
    """Those that last until someone acts come first."""

    PAUSED = "paused"
    NO_WORKER = "noWorker"
    PERSON = "person"
    MESSAGE = "message"
    UPDATE = "update"
    LIMIT = "limit"
    BACKOFF = "backoff"
    TIMER = "timer"
    QUEUED = "queued"
    REMOTE_AGENT = "remoteAgent"
    WORKING = "working"
    ENDED = "ended"


class Hop(Wire):
    """A run on the way down to a cause, and the task at which it stands."""

    execution_id: str
    name: str
    task_ref: str = ""
    task_id: str = ""


class Cause(Wire):
    kind: CauseKind
    message: str
    advice: str
    path: list[Hop] = []
    since: int = 0
    until: int = 0  # when it ends by itself
    times_out: int = 0
    details: Json = {}


class Explanation(Wire):
    execution_id: str
    name: str
    status: WorkflowStatus
    causes: list[Cause]
    omitted: int = 0

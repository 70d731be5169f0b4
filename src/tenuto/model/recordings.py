"""The file that `tenuto export` writes and `tenuto replay` reads."""

from msgspec import field

from tenuto.model import default_temperature
from tenuto.model.codec import Json
from tenuto.model.definitions import TaskDef
from tenuto.model.errors import InvalidError
from tenuto.model.prompts import RememberedMessage
from tenuto.model.records import Intervention, Kind
from tenuto.model.records.reopenings import Reopening
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.wire import Wire, convert

FORMAT = 2


class Answer(Wire):
    """How a model, a tool, a person, a child or the clock ended a task."""

    status: TaskStatus
    time: int
    output: Json = {}
    reason: str = ""
    retried: bool = False
    fatal: bool = False
    outcome_unknown: bool = False
    replaced: bool = field(default=False, name="overruled")  # `output` is a guardrail's
    retry_after: int = 0  # the seconds that a provider asked for


class RecordedTask(Wire):
    id: str
    ref: str
    type: str
    scheduled: int
    started: int = 0
    domain: str = ""
    outside: bool = False  # the rules could not end it on their own
    request: Json | None = None
    repeats: int = 0  # messages left off the request's front, as the model call before had them
    answer: Answer | None = None


class RecordedRun(Wire):
    id: str
    kind: Kind
    name: str
    version: int
    definition: Json
    input: Json
    created: int
    root_id: str
    tasks: list[RecordedTask]
    outcome: Json
    cut_short: bool = False  # it is still going, or was ended by something other than its tasks
    parent_id: str = ""
    member: str = ""  # its name in its parent's config, if that is where its own comes from
    model: str = ""  # its start's, in place of the config's
    correlation_id: str = ""
    priority: int = 0
    task_to_domain: dict[str, str] = {}
    past: list[RememberedMessage] = []
    too_long: dict[str, int] = {}  # what its session had found out about its models' windows
    steering: list[Intervention] = []
    restart: Reopening | None = None  # the latest, with which its tasks begin
    retries: list[Reopening] = []
    edited: bool = False  # some of its history is gone, so it cannot be replayed
    edited_by: str = ""  # what did that, in words


class Recording(Wire):
    tenuto_recording: int  # the format's version
    runs: list[RecordedRun]  # each before those that it started
    handlers: list[str] = []
    task_defs: dict[str, TaskDef] = {}
    tool_specs: dict[str, Json] = {}
    env: dict[str, str] = {}


def read_recording(document: Json) -> Recording:
    version = document.get("tenutoRecording")
    if version is None:
        raise InvalidError("This is not a file that `tenuto export` wrote")
    if version not in range(1, FORMAT + 1):
        raise InvalidError(
            f"The recording has format {version}, and this release reads up to {FORMAT}"
        )
    recording = convert(document, Recording)
    if not recording.runs:
        raise InvalidError("The recording holds no run")
    for run in recording.runs:  # in any format, since an old run may be exported after an upgrade
        if run.kind is Kind.AGENT:
            _drop_default_temperature(run)
    return recording


def _drop_default_temperature(run: RecordedRun) -> None:
    """A replay sends none, which is no difference in the agent."""
    config, plan = run.definition | {"name": run.name}, run.input.get("static_plan")
    messages: list[Json] = []
    for task in run.tasks:
        match task.request:
            case {"input": {"messages": list(own)} as given} if task.type == LLM_CHAT_COMPLETE:
                messages = messages[: task.repeats] + own
                whole = given | {"messages": messages}
                if default_temperature.is_in(whole, task.ref, config, plan):
                    given = {key: value for key, value in given.items() if key != "temperature"}
                    task.request = (task.request or {}) | {"input": given}

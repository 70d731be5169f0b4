"""The parameters of each method, and their checks."""

from collections.abc import Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Annotated, Any

from msgspec import Meta

from tenuto.api.a2a.versions import V0_3, Version, state_in_v1
from tenuto.model import a2a
from tenuto.model.a2a import MEDIA_TYPES, Code, RpcError, State
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.model.labels import Labels
from tenuto.model.media import may_be_readable
from tenuto.model.wire import Count, Label, Wire

# Protobuf's JSON allows an enum's number in place of its name.
_V1_USER = ("ROLE_USER", 1)
_V1_STATES = (
    State.SUBMITTED,
    State.WORKING,
    State.COMPLETED,
    State.FAILED,
    State.CANCELED,
    State.INPUT_REQUIRED,
    State.REJECTED,
    State.AUTH_REQUIRED,
)
_STATES: dict[str | int, State | None] = {
    **dict.fromkeys(("", 0, "TASK_STATE_UNSPECIFIED")),
    **{state.value: state for state in State},
    **{state_in_v1(state): state for state in State},
    **dict(enumerate(_V1_STATES, 1)),
}


class FileContent(Wire):
    bytes: str | None = None
    uri: str | None = None
    mime_type: str = ""


class Part(Wire):
    text: str | None = None
    data: Any = None
    file: FileContent | None = None  # 0.3; the rest are 1.0's
    raw: str | None = None
    url: str | None = None
    media_type: str = ""


class Metadata(Wire):
    labels: Labels = {}


class Message(Wire):
    message_id: Label
    role: str | int
    parts: Annotated[list[Part], Meta(min_length=1)]
    context_id: Label = ""
    task_id: Label = ""
    metadata: Metadata | None = None


class Configuration(Wire):
    accepted_output_modes: list[str] = []
    history_length: Count | None = None
    blocking: bool = True  # 0.3
    return_immediately: bool = False  # 1.0
    push_notification_config: Json | None = None  # 0.3
    task_push_notification_config: Json | None = None  # 1.0

    @property
    def waits(self) -> bool:
        return self.blocking and not self.return_immediately


class SendParams(Wire):
    message: Message
    configuration: Configuration | None = None


class TaskParams(Wire):
    id: Label
    history_length: Count | None = None


class ListParams(Wire):
    context_id: Label = ""
    status: str | int = ""
    page_size: Annotated[int, Meta(ge=1, le=100)] = 50
    page_token: str = ""
    history_length: Count | None = None
    status_timestamp_after: Annotated[datetime, Meta(tz=True)] | None = None
    include_artifacts: bool = False


def no_push() -> RpcError:
    return RpcError(
        Code.PUSH_NOTIFICATION_NOT_SUPPORTED, "This agent sends no push notifications: poll instead"
    )


def checked(configuration: Configuration | None) -> Configuration:
    wanted = configuration or Configuration()
    if wanted.push_notification_config or wanted.task_push_notification_config:
        raise no_push()
    modes = wanted.accepted_output_modes
    if modes and not _accepts_ours(modes):
        raise _unsupported(f"`acceptedOutputModes` allows only {', '.join(modes)}")
    return wanted


def incoming(message: Message, version: Version) -> a2a.Incoming:
    roles = ("user",) if version is V0_3 else _V1_USER
    if message.role not in roles:
        raise InvalidError(f"`message.role` must be '{roles[0]}' in A2A {version.number}")
    if not message.message_id:
        raise InvalidError("`message.messageId` cannot be empty")
    data: Json = {}
    files = []
    for place, part in enumerate(message.parts):
        where = f"`message.parts[{place}]`"
        _check_part(part, where)
        if part.text is None and part.data is None:
            file = part.file or FileContent(part.raw, part.url, part.media_type)
            files.append(_source_of(file, where))
        data |= part.data or {}
    text = "\n".join(part.text for part in message.parts if part.text is not None)
    labels = tuple(message.metadata.labels.items()) if message.metadata else ()
    return a2a.Incoming(
        message.message_id, text, data, message.context_id, message.task_id, tuple(files), labels
    )


def task_query(params: ListParams) -> a2a.TaskQuery:
    if params.status not in _STATES:
        raise InvalidError(f"Unknown `status`: {params.status}")
    after = params.status_timestamp_after
    since = round(after.timestamp() * 1000) if after else 0
    state = _STATES[params.status]
    return a2a.TaskQuery(params.page_size, params.page_token, params.context_id, state, since)


def _check_part(part: Part, where: str) -> None:
    contents = (part.text, part.data, part.file, part.raw, part.url)
    if sum(content is not None for content in contents) != 1:
        raise InvalidError(f"{where} must hold exactly one of text, data and a file")
    if part.text is None and part.data is None:
        return
    if part.media_type and _essence(part.media_type) not in MEDIA_TYPES:
        raise _unsupported(f"{where} is {part.media_type}")
    if part.data is not None and not isinstance(part.data, dict):
        raise InvalidError(f"{where}: `data` must be an object")


def _source_of(file: FileContent, where: str) -> str:
    media_type = _essence(file.mime_type)
    if not may_be_readable(media_type):
        raise RpcError(
            Code.CONTENT_TYPE_NOT_SUPPORTED, f"{where} is {media_type}: send an image, PDF or text"
        )
    if bool(file.bytes) == bool(file.uri):
        raise InvalidError(f"{where} must hold either a file's content or its address")
    return file.uri or f"data:{media_type};base64,{a2a.standard_base64(file.bytes or '')}"


def _accepts_ours(modes: Iterable[str]) -> bool:
    """Many clients say `text`, as A2A's early samples did."""
    ours = (*MEDIA_TYPES, "text")
    return any(fnmatchcase(offered, _essence(mode)) for mode in modes for offered in ours)


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _unsupported(cause: str) -> RpcError:
    return RpcError(
        Code.CONTENT_TYPE_NOT_SUPPORTED, f"{cause}, but this agent uses {' and '.join(MEDIA_TYPES)}"
    )

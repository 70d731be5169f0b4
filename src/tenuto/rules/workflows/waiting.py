"""HUMAN, WAIT and PULL_WORKFLOW_MESSAGES. Under a limit, each queues before its wait begins."""

import re
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta

from tenuto.model.codec import as_text
from tenuto.model.definitions import Permit
from tenuto.model.errors import InvalidError
from tenuto.model.records import Executor, HumanTask, TaskRecord
from tenuto.model.tasks import HUMAN, PULL_WORKFLOW_MESSAGES
from tenuto.model.wire import Wire, convert
from tenuto.rules.tasks import posted_messages
from tenuto.rules.tasks.claims import queue_of
from tenuto.rules.tasks.deadlines import retry_wait_ms
from tenuto.rules.tasks.lifecycle import open_pause, schedule
from tenuto.rules.tasks.limits import admits, follow_definition, limits_of
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.inputs import refuse
from tenuto.rules.workflows.run import WorkflowRun

_UNITS = {"d|days?": 86400, "h|hrs?|hours?": 3600, "m|mins?|minutes?": 60, "s|secs?|seconds?": 1}
_DURATION = re.compile("".join(rf"(?:(\d{{1,9}})\s*(?:{unit})\s*)?" for unit in _UNITS), re.I)
_DATE = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?: (\d\d?):(\d\d)(?: (\S+))?)?")
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?")
# As in Java, an abbreviation is a fixed offset. Hours east of Greenwich.
_ABBREVIATIONS = {
    "Z": 0, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4,
    "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "IST": 5.5, "JST": 9, "AEST": 10,
}  # fmt: skip


class _Sleep(Wire):
    seconds: Annotated[float, Meta(ge=0, le=1e11)]


def start(run: WorkflowRun, task: TaskRecord) -> None:
    """Raises `InvalidError` if the task's input is wrong."""
    follow_definition(task, run.environment.task_def(task.name))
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
        set_alarm(run, task)
    schedule(run, task)


def set_alarm(run: WorkflowRun, task: TaskRecord) -> None:
    duration, until = task.input.get("duration"), task.input.get("until")
    if duration and until:
        raise InvalidError("a WAIT takes `duration` or `until`, not both")
    begins = run.now + retry_wait_ms(task)
    if first := run.node_of(task).called_by:  # a retry of the run does not lengthen a sleep
        task.not_before = first.scheduled + round(convert(task.input, _Sleep).seconds * 1000)
    elif duration:
        task.not_before = begins + duration_seconds(as_text(duration)) * 1000
    elif until:
        task.not_before = max(moment_ms(as_text(until)), begins)


def duration_seconds(text: str) -> int:
    match = _DURATION.fullmatch(text.strip())
    if not match or not any(match.groups()):
        raise InvalidError(f"`duration` is '{text}': expected one like '1d 2h 30m 10s'")
    return sum(int(n or 0) * unit for n, unit in zip(match.groups(), _UNITS.values(), strict=True))


def moment_ms(text: str) -> int:
    """A date without a zone is in UTC, so that every node reads it alike."""
    problem = f"`until` is '{text}': expected yyyy-MM-dd, optionally with HH:mm and a time zone"
    if not (match := _DATE.fullmatch(text.strip())):
        raise InvalidError(problem)
    year, month, day, hour, minute = (int(part or 0) for part in match.groups()[:5])
    try:
        local = datetime(year, month, day, hour, minute, tzinfo=UTC)
        return round((local.timestamp() - _offset_seconds(match[6] or "Z", local)) * 1000)
    except (ValueError, KeyError, OSError) as error:
        raise InvalidError(problem) from error


def _offset_seconds(zone: str, local: datetime) -> float:
    if zone in _ABBREVIATIONS:
        return _ABBREVIATIONS[zone] * 3600
    if match := _OFFSET.fullmatch(zone):
        return int(f"{match[1]}1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60)
    return local.timestamp() - local.replace(tzinfo=ZoneInfo(zone)).timestamp()

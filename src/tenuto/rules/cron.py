"""When a cron expression fires. It has five fields, or six with the seconds first."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from tenuto.model.errors import InvalidError
from tenuto.model.schedules import Schedule

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
# The offsets that Java's ZoneId takes: +5, +05, +0530, +05:30 and +05:30:00, also after UTC or GMT.
_OFFSET = re.compile(r"(?:UTC?|GMT)?([+-])(\d$|\d\d)(?::?([0-5]\d)(?::?([0-5]\d))?)?")
_MAX_OFFSET = timedelta(hours=18)


def times(expression: str, zone_id: str, after: int, until: int | None = None) -> Iterator[int]:
    """In epoch milliseconds. `until` is the last that may be given."""
    start = datetime.fromtimestamp(after // 1000, _zone(zone_id))
    fields = _MACROS.get(expression.lower(), expression).upper().split()
    fields = ["*" if field == "?" else field for field in fields]
    try:
        moments = _spring(fields, start) if len(fields) == 6 else _crontab(fields, start)
    except CronSimError as error:
        raise InvalidError(
            f"`cronExpression` '{expression}': {error}. Expected five fields, or six with seconds"
        ) from error
    for moment in moments:
        time = int(moment.timestamp()) * 1000
        if until and time > until:
            return
        if time > after:  # in an hour that the clocks repeat, it may be one that is past
            yield time


def next_time(schedule: Schedule, after: int) -> int | None:
    after = max(after, (schedule.schedule_start_time or 0) - 1)
    found = times(schedule.cron_expression, schedule.zone_id, after, schedule.schedule_end_time)
    return next(found, None)


def _crontab(fields: list[str], start: datetime) -> CronSim:
    return CronSim(re.sub(r"(?<!SUN)-SUN", "-7", " ".join(fields)), start)


def _spring(fields: list[str], start: datetime) -> CronSim:
    """Six fields mean what they do on Conductor, which reads them with Spring."""
    *others, weekdays = fields
    for number, name in enumerate(_WEEKDAYS, 1):
        weekdays = weekdays.replace(name, str(number))
    # The week runs from Monday to Sunday, but a range may also start on Sunday.
    weekdays = re.sub(r"\b7-", "0-", weekdays).replace("*/", "1-7/")
    moments = CronSim(" ".join([*others, weekdays]), start)
    moments.day_and = True  # in a crontab either day will do
    if not any(field.startswith(("*", "0/")) for field in fields[1:3]):
        # A set time of day fires once when the clocks change. CronSim does so only for five fields.
        moments.fixup_tz, moments.dt = start.tzinfo, start.replace(tzinfo=None)
    return moments


def _zone(zone_id: str) -> tzinfo:
    if match := _OFFSET.fullmatch(zone_id):
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:])
        offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if offset <= _MAX_OFFSET:
            return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo("UTC" if zone_id in ("Z", "UT") else zone_id)
    except (KeyError, ValueError, OSError) as error:
        raise InvalidError(
            f"`zoneId` '{zone_id}' is not a zone such as Europe/Paris or +05:30"
        ) from error

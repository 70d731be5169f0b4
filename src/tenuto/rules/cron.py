"""When a cron expression fires. It has five fields, or six with the seconds first."""

from collections.abc import Iterator
from datetime import datetime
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


def times(expression: str, zone_id: str, after: int, until: int | None = None) -> Iterator[int]:
    """In epoch milliseconds. `until` is the last that may be given."""
    fields = ["*" if f == "?" else f for f in _MACROS.get(expression.lower(), expression).split()]
    try:
        moments = CronSim(" ".join(fields), datetime.fromtimestamp(after // 1000, _zone(zone_id)))
    except CronSimError as error:
        raise InvalidError(
            f"`cronExpression` '{expression}': {error}. Expected five fields, or six with seconds"
        ) from error
    if len(fields) == 6:  # as on Conductor, both days must match. In a crontab either will do
        moments.day_and = True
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


def _zone(zone_id: str) -> ZoneInfo:
    try:
        return ZoneInfo(zone_id)
    except (KeyError, ValueError, OSError) as error:
        raise InvalidError(f"`zoneId` '{zone_id}' is not a zone such as Europe/Paris") from error

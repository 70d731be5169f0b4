"""Cron expressions across clock changes, weekdays and zones."""

from datetime import UTC, datetime

import pytest

from tenuto.model.errors import InvalidError
from tenuto.rules import cron

SPRING, AUTUMN, MONDAY = "2027-03-27T12:00Z", "2027-10-30T23:45Z", "2027-01-04T00:00Z"


def firings(expression, zone, start, count):
    """Each is found from the one before, as the scheduler does."""
    time = int(datetime.fromisoformat(start).timestamp()) * 1000
    for _ in range(count):
        time = next(cron.times(expression, zone, time))
        yield datetime.fromtimestamp(time // 1000, UTC)


@pytest.mark.parametrize(
    ("expression", "start", "days_and_times"),
    [
        ("30 2 * * *", SPRING, "28T01:00 29T00:30"),
        ("0 30 2 * * *", SPRING, "28T01:00 29T00:30"),
        ("30 2 * * *", AUTUMN, "31T00:30 01T01:30"),
        ("0 30 2 * * *", AUTUMN, "31T00:30 01T01:30"),
        ("0 30 * * * *", AUTUMN, "31T00:30 31T01:30"),
        ("0 30 0/1 * * ?", AUTUMN, "31T00:30 31T01:30"),
    ],
)
def test_a_clock_change_neither_skips_nor_repeats(expression, start, days_and_times):
    found = firings(expression, "Europe/Berlin", start, 2)
    assert [f"{moment:%dT%H:%M}" for moment in found] == days_and_times.split()


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 9 * * SAT-SUN", "Sat Sun Sat"),
        ("0 9 * * sat-sun", "Sat Sun Sat"),
        ("0 0 9 * * SUN-TUE", "Mon Tue Sun"),
        ("0 0 9 * * 7-2", "Mon Tue Sun"),
        ("0 0 9 * * */2", "Mon Wed Fri Sun Mon"),
        ("0 9 * * */2", "Tue Thu Sat Sun Tue"),
        ("0 0 9 * * SUN/2", "Sun Sun"),
        ("0 0 9 ? * FRIL", "Fri Fri"),
    ],
)
def test_weekdays(expression, days):
    found = firings(expression, "UTC", MONDAY, len(days.split()))
    assert [f"{moment:%a}" for moment in found] == days.split()


@pytest.mark.parametrize(
    ("zone", "time"),
    [
        ("+05:30", "03:30"),
        ("-0800", "17:00"),
        ("GMT+2", "07:00"),
        ("UTC-03", "12:00"),
        ("Z", "09:00"),
    ],
)
def test_a_zone_may_be_an_offset(zone, time):
    assert f"{next(firings('0 0 9 * * *', zone, MONDAY, 1)):%H:%M}" == time


@pytest.mark.parametrize("zone", ["+19:00", "+05:60", "+530"])
def test_a_bad_offset_is_refused(zone):
    with pytest.raises(InvalidError, match="zoneId"):
        next(cron.times("@daily", zone, 0))

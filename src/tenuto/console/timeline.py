"""A run's attempts as bars on one time axis, a page at a time."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from tenuto.model.tasks import Task

_PAGE_SIZE = 50
_LEAST_WIDTH = 0.5  # so that a very short attempt is visible


class Bar(NamedTuple):
    """In per cent of the axis: the attempt waited from `scheduled`, and ran from `started`."""

    task: Task
    scheduled: float
    started: float
    ended: float
    took_ms: int


class Timeline(NamedTuple):
    bars: list[Bar]
    begins: int  # the axis spans this page's attempts only, or a long run's would be specks
    span_ms: int
    page: int
    pages: int


def timeline(tasks: Sequence[Task], now: int, page: int, chosen: Task | None) -> Timeline:
    """With no `page`, it is the one that has `chosen`."""
    if not page and chosen in tasks:
        page = tasks.index(chosen) // _PAGE_SIZE + 1
    pages = max(ceil(len(tasks) / _PAGE_SIZE), 1)
    page = min(max(page, 1), pages)
    shown = tasks[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]
    begins = min((task.scheduled_time for task in shown), default=now)
    span = max((task.end_time or now for task in shown), default=now) - begins

    def place(time: int) -> float:
        return round((time - begins) / max(span, 1) * (100 - _LEAST_WIDTH), 2)

    def bar(task: Task) -> Bar:
        end = task.end_time or now
        places = place(task.scheduled_time), place(task.start_time or end), place(end)
        return Bar(task, *places[:2], places[2] + _LEAST_WIDTH, end - task.scheduled_time)

    return Timeline([bar(task) for task in shown], begins, span, page, pages)

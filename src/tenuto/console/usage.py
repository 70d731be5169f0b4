"""What runs have spent: a chart of the days, and a table of groups."""

from datetime import date, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from tenuto.console.page import Page
from tenuto.console.routing import Routes, Visit
from tenuto.model.codec import Json
from tenuto.model.labels import parse
from tenuto.model.roles import Need
from tenuto.model.totals import UsageQuery

route = Routes("/usage")

_MOST_DAYS = 366
_MOST_GROUPS = 200


class Bar(NamedTuple):
    day: str
    group: Json | None
    height: float  # of 100


@route("GET", needs=Need.READ)
async def usage(
    visit: Visit,
    by: str = "agent",
    since: date | None = None,
    until: date | None = None,
    label: str = "",
) -> Page:
    query, having = UsageQuery(by, since, until), parse([label] if label else [])
    report = await visit.services.totals.report(query, having)
    days = await visit.services.totals.report(replace(query, group_by="day"), having)
    measure = "totalTokens" if not days["total"]["cost"] else "cost"
    groups = sorted(report["groups"], key=lambda group: -(group[measure] or 0))
    shown = {"groups": groups[:_MOST_GROUPS], "bars": _bars(days, measure), "measure": measure}
    return Page("usage.html", {"report": report, "label": label, **shown})


def _bars(report: Json, measure: str) -> list[Bar]:
    first, last = date.fromisoformat(report["since"]), date.fromisoformat(report["until"])
    count = min((last - first).days + 1, _MOST_DAYS)
    days = [(last - timedelta(back)).isoformat() for back in reversed(range(count))]
    groups = {group["value"]: group for group in report["groups"]}
    amounts = {day: groups[day][measure] or 0 for day in days if day in groups}
    most = max(amounts.values(), default=0) or 1
    return [Bar(day, groups.get(day), round(100 * amounts.get(day, 0) / most, 2)) for day in days]

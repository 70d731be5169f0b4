"""The list of runs, which is the front page, and the page of one run of either kind."""

from typing import Annotated, Literal

from msgspec import Meta

from tenuto.console.agent_run import agent_run_page
from tenuto.console.page import Page, url
from tenuto.console.routing import Routes, Visit
from tenuto.console.workflow_run import workflow_page
from tenuto.model.labels import parse
from tenuto.model.records import Kind
from tenuto.model.roles import Need
from tenuto.model.workflows import WorkflowStatus
from tenuto.services.run_list import RunFilter

route = Routes()

PAGE_SIZE = 50
_HOUR_MS = 3600 * 1000
_PERIODS_MS = {"hour": _HOUR_MS, "day": 24 * _HOUR_MS, "week": 7 * 24 * _HOUR_MS}


@route("GET", "/", needs=Need.READ)
@route("GET", "/runs", needs=Need.READ)
async def runs(
    visit: Visit,
    q: str = "",
    name: str = "",
    label: str = "",
    status: WorkflowStatus | None = None,
    kind: Kind | None = None,
    last: Literal["hour", "day", "week"] | None = None,
    children: bool = False,
    page: Annotated[int, Meta(ge=1, le=10**7)] = 1,
    until: Annotated[int, Meta(ge=0, le=10**15)] = 0,
) -> Page:
    """Past the first page, `until` keeps new runs from pushing the rows along."""
    wanted = RunFilter(
        text=q.strip(),
        name=name,
        status=status,
        kind=kind,
        within_ms=_PERIODS_MS[last] if last else 0,
        until=until,
        with_children=children,
        labels=parse([label] if label else []),
    )
    start = (page - 1) * PAGE_SIZE
    total, listed = await visit.services.run_list.page(wanted, start, PAGE_SIZE)
    filters = {"q": q, "name": name, "status": status, "kind": kind, "last": last, "label": label}
    chosen = filters | {"children": "true" if children else ""}
    is_narrowed = any(filters.values()) or page > 1 or until > 0
    if not total and not is_narrowed and not await _has_any_run(visit):
        return Page("first_run.html", live=True)
    newer = older = ""
    if page > 1:
        newer = url(**chosen, page=page - 1, until=until) if page > 2 else url(**chosen)
    if listed and start + len(listed) < total:
        older = url(**chosen, page=page + 1, until=until or listed[0].execution.created)
    context = {
        "runs": listed,
        "total": total,
        "start": start,
        "chosen": chosen,
        "is_narrowed": is_narrowed,
        "choices": {"status": WorkflowStatus, "kind": Kind, "last": _PERIODS_MS},
        "newer": newer,
        "older": older,
    }
    return Page("runs.html", context, live=True)


async def _has_any_run(visit: Visit) -> bool:
    """A child may outlast its parent."""
    total, _ = await visit.services.run_list.page(RunFilter(with_children=True), 0, 1)
    return total > 0


@route("GET", "/runs/{id}", needs=Need.READ)
async def run(visit: Visit, id: str, task: str = "", status: str = "", page: int = 0) -> Page:
    if workflow := await visit.services.workflow_detail(id):
        return await workflow_page(visit, workflow, task, status, page)
    return await agent_run_page(visit, id)

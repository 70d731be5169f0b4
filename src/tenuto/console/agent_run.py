"""An agent's run: its conversation, what it has spent, and an operator's commands."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

from tenuto.console import formats
from tenuto.console.page import Page, url
from tenuto.console.pause_forms import form_for
from tenuto.console.routing import Form, Routes, Visit, see_other
from tenuto.model.causes import CauseKind
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.model.roles import Need
from tenuto.model.transcripts import Transcript
from tenuto.model.wire import convert
from tenuto.model.worlds import ForkRequest, result_in

route = Routes("/runs/{id}")

_LIMITS = {"maxTokens": "Tokens", "maxCost": "Cost", "maxModelCalls": "Model calls"}
_FORKS_SHOWN = 10
_SHOWN_ANYWAY = (CauseKind.PERSON, CauseKind.WORKING, CauseKind.QUEUED, CauseKind.ENDED)


class Gauge(NamedTuple):
    label: str
    spent: float
    limit: float
    text: str


async def agent_run_page(visit: Visit, id: str) -> Page:
    run = await visit.services.agents(visit.actor).transcript(id)
    usage = await visit.services.usage.report(id)
    context = {"run": run, "usage": usage, "gauges": list(_gauges(usage["runs"][0]))}
    context["forks"], context["older_forks"] = await _forks(visit, id)
    context["other_calls"] = _calls_without_reply(usage)
    versions = [] if run.is_child else await visit.services.agent_admin.versions(run.name)
    context["is_deployed"] = any(each["version"] == run.version for each in versions)
    context |= await blockers(visit, id if run.is_live else "")
    return Page("agent_run.html", context, live=True)  # a retry may reopen it


async def blockers(visit: Visit, live_id: str) -> Json:
    """The pauses of a run and its descendants, and whatever else keeps it from moving."""
    if not live_id:
        return {"pauses": [], "cause": None}
    inbox = await visit.services.inbox.search(live_id, 0, 20)
    causes = (await visit.services.why(live_id)).causes
    return {
        "pauses": [(pause, form_for(pause)) for pause in inbox["pauses"]],
        "cause": next((cause for cause in causes if cause.kind not in _SHOWN_ANYWAY), None),
    }


async def _forks(visit: Visit, id: str) -> tuple[list[Transcript], list[str]]:
    ids, latest = await visit.services.forks(visit.actor).of(id), []
    for fork_id in ids[:_FORKS_SHOWN]:
        with suppress(NotFoundError):  # it has just been removed
            latest.append(await visit.services.agents(visit.actor).transcript(fork_id))
    return latest, ids[_FORKS_SHOWN:]


def _calls_without_reply(usage: Json) -> int:
    """A budget counts a call when it is sent, and the usage report only once it has used tokens."""
    spent = usage["runs"][0].get("budget", {}).get("spent", {})
    return max(int(spent.get("maxModelCalls", 0) - usage["modelCalls"]), 0)


def _gauges(account: Json) -> Iterator[Gauge]:
    budget = account.get("budget", {"limits": {}})
    for name, limit in budget["limits"].items():
        spent = budget["spent"][name]
        written = formats.cost if name == "maxCost" else "{:,.0f}".format
        yield Gauge(_LIMITS[name], spent, limit, f"{written(spent)} of {written(limit)}")


@route("POST", "/stop", needs=Need.OPERATE)
async def stop(visit: Visit, id: str) -> web.Response:
    await visit.services.agents(visit.actor).stop(id)
    return see_other(url("runs", id))


@route("POST", "/fork", needs=Need.OPERATE)
async def fork(visit: Visit, id: str, form: Form) -> web.Response:
    given = {
        name: form.get(name, "").strip() or None for name in ("at", "message", "model", "tools")
    }
    request = convert(given, ForkRequest)
    if typed := form.get("result", "").strip():
        request.result = result_in(typed)
    started = await visit.services.forks(visit.actor).create(id, request)
    return see_other(url("runs", started.execution_id))


@route("POST", "/signal", needs=Need.OPERATE)
async def signal(visit: Visit, id: str, form: Form) -> web.Response:
    await visit.services.agents(visit.actor).signal(id, form.get("message", ""))
    return see_other(url("runs", id))

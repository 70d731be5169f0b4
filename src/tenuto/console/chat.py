"""A chat with a deployed agent. Each message starts a run, and the runs share a session."""

from uuid import uuid4

from aiohttp import web

from tenuto.console.agent_run import blockers
from tenuto.console.page import Page, url
from tenuto.console.routing import Form, Routes, Visit, see_other
from tenuto.model.agent_client import KEY_HEADER, AgentSearch, AgentStartRequest
from tenuto.model.roles import Need
from tenuto.model.wire import Label, convert

route = Routes("/agents/{name:[^/]+}/chat")

_RUNS_SHOWN = 50


@route("GET", needs=Need.READ)
async def chat(visit: Visit, name: str, session: Label = "") -> Page | web.Response:
    agents = visit.services.agents(visit.actor)
    await agents.config(name, None)  # which refuses an unknown agent
    if not session:
        return see_other(url("agents", name, "chat", session=uuid4()))
    found = await agents.search(AgentSearch(size=_RUNS_SHOWN, agent_name=name, session_id=session))
    runs = [await agents.transcript(each["executionId"]) for each in reversed(found.results)]
    live_id = next((run.id for run in reversed(runs) if run.is_live), "")
    context = {
        "name": name,
        "session": session,
        "runs": runs,
        "earlier": found.total_hits - len(runs),
        "live_id": live_id,
    }
    return Page("chat.html", context | await blockers(visit, live_id), live=bool(live_id))


@route("POST", needs=Need.OPERATE)
async def send(visit: Visit, name: str, session: Label, form: Form) -> web.Response:
    asked = {"name": name, "prompt": form.get("prompt", ""), "sessionId": session}
    asked["idempotencyKey"] = visit.request.headers.get(KEY_HEADER, "")
    await visit.services.agents(visit.actor).start(convert(asked, AgentStartRequest))
    return see_other(url("agents", name, "chat", session=session))

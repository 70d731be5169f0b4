"""/agents: the deployed agents, their versions, and a form to start one."""

from aiohttp import web

from tenuto.console.chat import recent_chats
from tenuto.console.page import Page, url
from tenuto.console.routing import Form, Routes, Visit, see_other
from tenuto.console.schema_forms import blaming, field_of, filled
from tenuto.console.versions import diff_page
from tenuto.model.agent_client import KEY_HEADER, AgentStartRequest
from tenuto.model.roles import Need
from tenuto.model.wire import Count, Label, convert

route = Routes("/agents")

_PROMPT = field_of("prompt", {"type": "string"})
_OPTIONS = [
    field_of("context", {"type": "object"}),
    field_of(
        "sessionId",
        {"type": "string", "title": "Session", "description": "Its runs make one conversation"},
    ),
    field_of("labels", {"type": "object", "description": 'Such as {"customer": "c-7"}'}),
]


@route("GET", needs=Need.READ)
async def deployed_agents(visit: Visit) -> Page:
    return Page("agents.html", {"agents": await visit.services.agent_admin.deployed()})


@route("GET", "/{name:[^/]+}", needs=Need.READ)
async def one_agent(visit: Visit, name: Label, version: Count | None = None) -> Page:
    admin = visit.services.agent_admin
    definition = await admin.definition(name, version)
    context = {
        "definition": definition,
        "config": definition["metadata"]["normalizedAgentDef"],
        "versions": await admin.versions(name),
        "chats": await recent_chats(visit, name),
        "prompt": _PROMPT,
        "options": _OPTIONS,
    }
    return Page("agent.html", context)


@route("GET", "/{name:[^/]+}/diff", needs=Need.READ)
async def agent_diff(visit: Visit, name: Label, old: Count, new: Count) -> Page:
    versions = await visit.services.agent_admin.versions(name)
    read = visit.services.agents(visit.actor).config
    return await diff_page("agents", name, versions, old, new, read)


@route("POST", "/{name:[^/]+}/start", needs=Need.OPERATE)
async def start_agent(
    visit: Visit, form: Form, name: Label, version: Count | None = None
) -> web.Response:
    asked = filled([_PROMPT, *_OPTIONS], form) | {"name": name, "version": version}
    asked["idempotencyKey"] = visit.request.headers.get(KEY_HEADER, "")
    with blaming([_PROMPT, *_OPTIONS]):
        started = await visit.services.agents(visit.actor).start(convert(asked, AgentStartRequest))
    return see_other(url("runs", started.execution_id))

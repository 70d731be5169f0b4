"""/api/agent: listing and managing agents and their runs."""

from typing import Annotated

from msgspec import Meta

from tenuto.api import queues
from tenuto.api.routing import Call, Routes
from tenuto.api.workflows import commands, search
from tenuto.model.codec import Json
from tenuto.model.roles import Need
from tenuto.model.wire import Count

route = Routes("/api/agent")

Days = Annotated[int, Meta(ge=1, le=36_500)]


@route("GET", "/list", needs=Need.READ)
async def deployed(call: Call) -> list[Json]:
    """The newest version of each deployed agent."""
    return await call.services.agent_admin.deployed()


@route("GET", "/definitions/{name}", needs=Need.READ)
async def definition(call: Call, name: str, version: Count | None = None) -> Json:
    """A deployed agent, described as a workflow definition."""
    return await call.services.agent_admin.definition(name, version)


@route("DELETE", "/{name}", needs=Need.OPERATE)
async def undeploy(call: Call, name: str, version: Count | None = None) -> None:
    """One version, or else all. Runs that have started carry on."""
    await call.services.agent_admin.undeploy(name, version)


@route("GET", "/executions/{id}", needs=Need.READ)
async def detail(call: Call, id: str) -> Json:
    return await call.services.agent_admin.detail(id)


@route("GET", "/executions/{id}/full", needs=Need.READ)
async def full(call: Call, id: str) -> Json:
    """The run as a workflow, with the tokens that it and its descendants used."""
    return await call.services.agent_admin.full(id)


@route("GET", "/executions/search", needs=Need.READ)
async def search_runs(call: Call, criteria: search.Criteria, top_level_only: bool = False) -> Json:
    """The workflow search, among agent runs alone."""
    return await search.search_workflows(call, criteria, "agent", top_level_only)


@route("POST", "/executions/prune", needs=Need.OPERATE)
async def prune(call: Call, older_than_days: Days = 30) -> Json:
    return {"deleted": await call.services.agent_admin.prune(older_than_days)}


# A run's id is a workflow's id too, so these are the workflow routes at a second address.
route("PUT", "/{id}/pause", needs=Need.OPERATE)(commands.pause)
route("PUT", "/{id}/resume", needs=Need.OPERATE)(commands.resume)
route("POST", "/executions/{id}/retry", needs=Need.OPERATE)(commands.retry)
route("POST", "/executions/{id}/restart", needs=Need.OPERATE)(commands.restart)
route("POST", "/executions/{id}/rerun", needs=Need.OPERATE)(commands.rerun)
route("DELETE", "/executions/{id}/record", needs=Need.OPERATE)(commands.remove)
route("PUT", "/executions/bulk/pause", needs=Need.OPERATE)(commands.pause_all)
route("PUT", "/executions/bulk/resume", needs=Need.OPERATE)(commands.resume_all)
route("POST", "/executions/bulk/retry", needs=Need.OPERATE)(commands.retry_all)
route("POST", "/executions/bulk/restart", needs=Need.OPERATE)(commands.restart_all)
route("POST", "/executions/bulk/terminate", needs=Need.OPERATE)(commands.terminate_all)
route("GET", "/executions/{id}/tasks", needs=Need.READ)(search.tasks_of_workflow)
route("GET", "/tasks/{id}/log", needs=Need.READ)(queues.logs)

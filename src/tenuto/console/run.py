"""One address for a run of either kind."""

from tenuto.console.agent_run import agent_run_page
from tenuto.console.page import Page
from tenuto.console.routing import Routes, Visit
from tenuto.console.workflow_run import workflow_page
from tenuto.model.roles import Need

route = Routes("/runs/{id}")


@route("GET", needs=Need.READ)
async def run(visit: Visit, id: str, task: str = "", status: str = "", page: int = 0) -> Page:
    if workflow := await visit.services.workflow_detail(id):
        return await workflow_page(visit, workflow, task, status, page)
    return await agent_run_page(visit, id)

"""Every page of the console."""

from aiohttp import web

from tenuto.console import (
    agent_run,
    agents,
    chat,
    inbox,
    login,
    missing,
    queues,
    run,
    runs,
    static_files,
    workflow_run,
    workflows,
)
from tenuto.console.routing import SITE, Site
from tenuto.services.services import Services


def add_console(app: web.Application, services: Services, *, with_agents: bool) -> None:
    app[SITE] = Site(services, with_agents)
    app.on_shutdown.append(app[SITE].stop)
    app.add_routes(login.route.table)
    app.add_routes(runs.route.table)
    app.add_routes(run.route.table)
    app.add_routes(workflow_run.route.table)
    app.add_routes(queues.route.table)
    app.add_routes(inbox.route.table)
    app.add_routes(workflows.route.table)
    if with_agents:
        app.add_routes(agent_run.route.table)
        app.add_routes(chat.route.table)
        app.add_routes(agents.route.table)
    app.add_routes(static_files.route.table)
    app.add_routes(missing.route.table)  # last, since it matches what the others do

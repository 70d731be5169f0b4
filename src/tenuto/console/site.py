"""Every page of the console."""

from aiohttp import web

from tenuto.console import (
    agent_run,
    agents,
    chat,
    inbox,
    login,
    queues,
    runs,
    schedules,
    static_files,
    usage,
    versions,
    workflow_run,
    workflows,
)
from tenuto.console.routing import SITE, Site
from tenuto.services.services import Services


def add_console(app: web.Application, services: Services, *, with_agents: bool) -> None:
    app[SITE] = Site(services, with_agents)
    app.on_shutdown.append(app[SITE].stop)
    modules = [login, runs, workflow_run, queues, schedules, usage, inbox, workflows, versions]
    if with_agents:
        modules += [agent_run, chat, agents]
    for module in (*modules, static_files):  # last, since its 404 page matches every path
        app.add_routes(module.route.table)

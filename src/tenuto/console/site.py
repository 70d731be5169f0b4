"""Every page of the console."""

from pathlib import Path

from aiohttp import web

from tenuto.console import missing, queues, runs
from tenuto.console.routing import SITE, Site
from tenuto.services.services import Services


def add_console(app: web.Application, services: Services, *, with_agents: bool) -> None:
    app[SITE] = Site(services, with_agents)
    app.add_routes(runs.route.table)
    app.add_routes(queues.route.table)
    app.router.add_static("/static", Path(__file__).with_name("static"))
    app.add_routes(missing.route.table)  # last, since it matches what the others do

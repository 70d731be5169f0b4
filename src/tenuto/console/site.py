"""Every page of the console."""

from pathlib import Path

from aiohttp import web

from tenuto.console.routing import SITE, Site
from tenuto.services.services import Services


def add_console(app: web.Application, services: Services, *, with_agents: bool) -> None:
    app[SITE] = Site(services, with_agents)
    app.router.add_static("/static", Path(__file__).with_name("static"))

"""Styles and scripts, and the 404 page. Browsers revalidate these files, so upgrades show."""

from pathlib import Path

from aiohttp import web

from tenuto.console.page import Page
from tenuto.console.routing import Routes, Visit
from tenuto.model.errors import NotFoundError
from tenuto.model.roles import Need

route = Routes()

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}


@route("GET", "/static/{name}", needs=Need.NOTHING)
async def static_file(_: Visit, name: str) -> web.FileResponse:
    if name not in _FILES:
        raise NotFoundError(f"There is no file named {name}")
    return web.FileResponse(_FILES[name])


@route("*", "/{path:(?!api(?:/|$)).*}", needs=Need.READ)
async def missing(visit: Visit) -> Page:
    if "text/html" not in visit.request.headers.get("Accept", ""):
        raise web.HTTPNotFound  # for a client that left out /api, which is answered in JSON
    raise NotFoundError(f"There is no page at {visit.request.path}")

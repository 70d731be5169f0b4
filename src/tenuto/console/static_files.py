"""Styles and scripts. Served as pages are, so that a browser checks its copy after an upgrade."""

from pathlib import Path

from aiohttp import web

from tenuto.console.routing import Routes, Visit
from tenuto.model.errors import NotFoundError
from tenuto.model.roles import Need

route = Routes("/static")

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}


@route("GET", "/{name}", needs=Need.NOTHING)
async def static_file(_: Visit, name: str) -> web.FileResponse:
    if name not in _FILES:
        raise NotFoundError(f"There is no file named {name}")
    return web.FileResponse(_FILES[name])

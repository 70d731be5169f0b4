"""Any other address outside the API."""

from aiohttp import web

from tenuto.console.page import Page
from tenuto.console.routing import Routes, Visit
from tenuto.model.errors import NotFoundError
from tenuto.model.roles import Need

route = Routes()


@route("*", "/{path:(?!api(?:/|$)).*}", needs=Need.READ)
async def missing(visit: Visit) -> Page:
    if "text/html" not in visit.request.headers.get("Accept", ""):
        raise web.HTTPNotFound  # for a client that left out /api, which is answered in JSON
    raise NotFoundError(f"There is no page at {visit.request.path}")

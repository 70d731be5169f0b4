"""Any other address outside the API."""

from tenuto.console.page import Page
from tenuto.console.routing import Routes, Visit
from tenuto.model.errors import NotFoundError

route = Routes()


@route("*", "/{path:(?!api(?:/|$)).*}")
async def missing(visit: Visit) -> Page:
    raise NotFoundError(f"There is no page at {visit.request.path}")

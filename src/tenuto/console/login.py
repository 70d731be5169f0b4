"""Logging in with a key's secret, and out. The cookie holds a token, never the secret."""

import re

from aiohttp import web

from tenuto.console.page import Page
from tenuto.console.routing import Form, Routes, Visit, see_other
from tenuto.gate import COOKIE
from tenuto.model.errors import UnauthorizedError
from tenuto.model.roles import Need
from tenuto.services.access.keys import TOKEN_SECONDS

route = Routes()

# A browser reads //host and /\host as another site, and drops tabs and line breaks first.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


@route("GET", "/login", needs=Need.NOTHING)
async def login_page(visit: Visit, next: str = "/") -> Page | web.Response:
    if not await visit.services.keys.required():
        return _go_on(next)
    return Page("login.html", {"next": next, "error": ""})


@route("POST", "/login", needs=Need.NOTHING)
async def log_in(visit: Visit, form: Form, next: str = "/") -> Page | web.Response:
    try:
        token = await visit.services.keys.exchange(form.get("secret", "").strip())
    except UnauthorizedError as error:
        return Page("login.html", {"next": next, "error": str(error)}, status=error.status)
    await _end_login(visit)  # once its cookie is replaced, no logout could end it
    # Behind a proxy, only the browser knows that it uses HTTPS.
    secure = visit.request.headers.get("Origin", "").startswith("https://")
    response = _go_on(next)
    response.set_cookie(
        COOKIE, token, max_age=TOKEN_SECONDS, httponly=True, samesite="Lax", secure=secure
    )
    return response


@route("POST", "/logout", needs=Need.NOTHING)
async def log_out(visit: Visit) -> web.Response:
    await _end_login(visit)
    response = see_other("/login")
    response.del_cookie(COOKIE)
    return response


async def _end_login(visit: Visit) -> None:
    if token := visit.request.cookies.get(COOKIE):
        await visit.services.keys.log_out(token)


def _go_on(address: str) -> web.Response:
    return see_other(address if _OWN_ADDRESS.fullmatch(address) else "/")

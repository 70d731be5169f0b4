"""What keeps other sites, and markup in a run's text, from acting through a visitor's browser."""

from aiohttp import web
from aiohttp.typedefs import Handler

from tenuto.model.errors import ForbiddenError

SAFE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@web.middleware
async def refuse_cross_site(request: web.Request, handler: Handler) -> web.StreamResponse:
    """For the API as well, which would take a form's text for JSON."""
    if _from_another_site(request) and _changes_state(request):
        raise ForbiddenError("A page on another site cannot change anything on this server")
    return await handler(request)


def _changes_state(request: web.Request) -> bool:
    return request.method not in ("GET", "HEAD") or request.path.startswith("/api/tasks/poll/")


def _from_another_site(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    # Browsers send that header only over HTTPS and to loopback. With neither, it is no browser.
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host

"""A run that a request starts joins its caller's trace."""

from aiohttp import web
from aiohttp.typedefs import Handler

from tenuto.model.traces import TRACEPARENT, current_traceparent


@web.middleware
async def continue_trace(request: web.Request, handler: Handler) -> web.StreamResponse:
    current_traceparent.set(request.headers.get(TRACEPARENT, ""))
    return await handler(request)

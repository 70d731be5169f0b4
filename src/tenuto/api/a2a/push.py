"""Where remote agents send push notifications. The body is not trusted, and so not read."""

from aiohttp import web

from tenuto.api.routing import Call, Routes
from tenuto.model.roles import Need

route = Routes("/api/a2a/callback")


@route("POST", "/{taskId}", needs=Need.NOTHING)
async def pushed(call: Call, task_id: str) -> None:
    headers = call.request.headers
    scheme, _, bearer = headers.get("Authorization", "").partition(" ")
    tokens = [
        bearer.strip() if scheme.lower() == "bearer" else "",
        headers.get("X-A2A-Notification-Token", ""),
        headers.get("X-Conductor-A2A-Token", ""),
    ]
    if not await call.services.tasks.nudge(task_id, tokens):
        raise web.HTTPForbidden(reason="Wrong push token")

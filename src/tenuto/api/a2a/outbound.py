"""Routes that support calls to remote agents: card lookup and push notifications."""

import msgspec
from aiohttp import web

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.roles import Need

route = Routes("/api/a2a")


class CardRequest(msgspec.Struct, rename="camel"):
    agent_url: str
    headers: dict[str, str] = {}


@route("POST", "/agent-card", needs=Need.OPERATE)
async def agent_card(call: Call, body: CardRequest) -> Json:
    """What a GET_AGENT_CARD task would find."""
    return {"agentCard": await call.services.look_up_card(body.agent_url, body.headers)}


@route("POST", "/callback/{taskId}", needs=Need.NOTHING)
async def pushed(call: Call, task_id: str) -> None:
    """Takes a remote agent's push notification. The body is not trusted, so it is not read."""
    headers = call.request.headers
    scheme, _, bearer = headers.get("Authorization", "").partition(" ")
    tokens = [
        bearer.strip() if scheme.lower() == "bearer" else "",
        headers.get("X-A2A-Notification-Token", ""),
        headers.get("X-Conductor-A2A-Token", ""),
    ]
    if not await call.services.tasks.nudge(task_id, tokens):
        raise web.HTTPForbidden(reason="Wrong push token")

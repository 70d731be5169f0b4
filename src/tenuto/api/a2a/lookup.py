"""Reading another agent's card through this server."""

import msgspec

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

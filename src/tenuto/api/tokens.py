"""/api/token: how Conductor's SDKs log in."""

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.model.roles import Need
from tenuto.model.wire import Wire

route = Routes("/api/token")


class TokenRequest(Wire):
    key_id: str = ""
    key_secret: str = ""


@route("POST", needs=Need.NOTHING)
async def exchange_key(call: Call, body: TokenRequest) -> Json:
    """404 on a server with no keys, which tells an SDK to carry on without a token."""
    keys = call.services.keys
    if not (keys.were_required or await keys.list()):
        raise NotFoundError("This server has no keys, and needs no token")
    return {"token": await keys.exchange(body.key_secret, body.key_id)}

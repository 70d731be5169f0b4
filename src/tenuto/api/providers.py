"""/api/providers."""

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.roles import Need

route = Routes("/api/providers")


@route("GET", "/status", needs=Need.READ)
async def provider_status(call: Call) -> Json:
    """Which model providers are configured, and what each of the others lacks."""
    return await call.services.providers.status()

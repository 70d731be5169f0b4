"""/api/providers."""

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json

route = Routes("/api/providers")


@route("GET", "/status")
async def provider_status(call: Call) -> Json:
    """Which model providers are configured, and what each of the others lacks."""
    return await call.services.providers.status()

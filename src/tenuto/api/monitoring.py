"""Liveness, readiness, metrics and the status of model providers."""

from aiohttp import web

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.roles import Need

route = Routes("")

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@route("GET", "/health", needs=Need.NOTHING)
@route("GET", "/api/health", needs=Need.NOTHING)
@route("GET", "/health/live", needs=Need.NOTHING)
async def health(_: Call) -> Json:
    """Whether the process answers. The database is not checked: a restart would not fix it."""
    return {"healthy": True}


@route("GET", "/health/ready", needs=Need.NOTHING)
async def readiness(call: Call) -> Json:
    """503 while the database fails or the server stops."""
    await call.services.health.check_ready()
    return {"ready": True}


@route("GET", "/metrics", needs=Need.READ)
async def metrics(call: Call) -> web.Response:
    """In Prometheus's text format."""
    body = await call.services.metrics()
    return web.Response(body=body, headers={"Content-Type": _PROMETHEUS_TEXT})


@route("GET", "/api/providers/status", needs=Need.READ)
async def provider_status(call: Call) -> Json:
    """Which model providers are configured, and what each of the others lacks."""
    return await call.services.provider_status()

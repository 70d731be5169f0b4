"""/api/erase: removing all that has some labels."""

from tenuto.api.routing import Call, Routes
from tenuto.model.erasure import ErasureReport, ErasureRequest, PendingErasures
from tenuto.model.roles import Need

route = Routes("/api/erase")


@route("POST", needs=Need.ADMINISTER)
async def erase(call: Call, body: ErasureRequest) -> ErasureReport:
    """If `done` is false and this is no dry run, the server goes on by itself."""
    call.refuse_if_warned()
    return await call.services.erasure.erase(body)


@route("GET", needs=Need.ADMINISTER)
async def pending_erasures(call: Call) -> PendingErasures:
    """The ids of those that have yet to finish."""
    return PendingErasures(await call.services.erasure.pending())

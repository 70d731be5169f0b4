"""/api/agent/sessions: the conversations that runs with a `sessionId` have left."""

from tenuto.api.routing import Call, Routes
from tenuto.api.workflows.search import Size
from tenuto.model.codec import Json
from tenuto.model.roles import Need
from tenuto.model.wire import Count, Label

route = Routes("/api/agent/sessions")


@route("GET", needs=Need.READ)
async def conversations(
    call: Call, agent_name: Label = "", start: Count = 0, size: Size = 100
) -> Json:
    """One entry for each session and agent, the latest first."""
    return await call.services.sessions.search(agent_name, start, size)


@route("GET", "/{id}", needs=Need.READ)
async def conversation(call: Call, id: Label, agent_name: Label = "") -> Json:
    """What each run added, in the order in which they ended."""
    return await call.services.sessions.read(id, agent_name)


@route("DELETE", "/{id}", needs=Need.OPERATE)
async def forget(call: Call, id: Label, agent_name: Label = "") -> None:
    """The next run starts afresh. The earlier runs' own records stay."""
    await call.services.sessions.delete(id, agent_name)

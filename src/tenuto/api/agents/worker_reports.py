"""/api/agent: the routes that a passthrough worker calls while it works."""

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.passthrough import Ending, PushedEvent, ShownTask, Subagent
from tenuto.model.roles import Need
from tenuto.model.tasks import TaskStatus
from tenuto.model.wire import Label

route = Routes("/api/agent")


@route("POST", "/events/{id}", needs=Need.WORK)
async def push_event(call: Call, body: PushedEvent, id: str) -> None:
    """Add an event to a run's stream. One for an unknown or ended run is dropped."""
    await call.services.worker_reports.relay(id, body)


@route("POST", "/execution", needs=Need.WORK)
async def open_record(call: Call, body: Subagent) -> Json:
    """A running record for a subagent that the worker runs itself."""
    return {"executionId": await call.services.worker_reports.open_record(body)}


@route("POST", "/execution/{id}/complete", needs=Need.WORK)
async def complete_record(call: Call, body: Json, id: str) -> None:
    """Complete a subagent's record, and its open tasks."""
    await call.services.worker_reports.complete_record(id, body)


@route("POST", "/{id}/tasks", needs=Need.WORK)
async def show_task(call: Call, body: ShownTask, id: str) -> Json:
    """Add a task that is only displayed."""
    return {"taskId": await call.services.worker_reports.show(id, body)}


@route("POST", "/tasks/{id}/{ref}/{status}", needs=Need.WORK)
async def end_shown_task(
    call: Call, body: Json, id: str, ref: str, status: Ending, workerid: Label = ""
) -> None:
    """End the newest displayed task that has this reference."""
    await call.services.worker_reports.end_shown(id, ref, TaskStatus(status), body, workerid)

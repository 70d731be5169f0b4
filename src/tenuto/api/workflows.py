"""/api/workflow: executions."""

from typing import Literal

from msgspec.structs import replace

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.wire import Count, Label
from tenuto.model.workflows import Priority, StartWorkflowRequest

route = Routes("/api/workflow")


@route("POST")
async def start(call: Call, body: StartWorkflowRequest) -> str:
    return await call.services.workflows.start(body)


@route("POST", "/{name}")
async def start_by_name(
    call: Call,
    body: Json,
    name: str,
    version: Count | None = None,
    correlation_id: Label = "",
    priority: Priority = 0,
) -> str:
    request = StartWorkflowRequest(name, version, body, correlation_id, priority)
    return await call.services.workflows.start(request)


@route("POST", "/execute/{name}/{version}")
async def execute(
    call: Call,
    body: StartWorkflowRequest,
    name: str,
    version: Count,
    wait_for_seconds: Count = 10,
    wait_until_task_ref: str = "",
    request_id: str = "",
    return_strategy: Literal["TARGET_WORKFLOW", "BLOCKING_WORKFLOW"] = "TARGET_WORKFLOW",
) -> Json:
    request = replace(body, name=name, version=version or None)
    refs = [ref.strip() for ref in wait_until_task_ref.split(",") if ref.strip()]
    reply = await call.services.workflows.execute(request, wait_for_seconds or 10, refs, request_id)
    return reply | {"responseType": return_strategy}


@route("GET", "/{id}")
async def get(call: Call, id: str, include_tasks: bool = True) -> Json:
    return await call.services.workflows.get(id, include_tasks)


@route("GET", "/{id}/status")
async def status(
    call: Call, id: str, include_output: bool = False, include_variables: bool = False
) -> Json:
    return await call.services.workflows.status(id, include_output, include_variables)


@route("DELETE", "/{id}")
async def terminate(call: Call, id: str, reason: str = "") -> None:
    await call.services.workflows.terminate(id, reason, call.actor)

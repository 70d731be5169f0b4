"""/api/metadata: workflow and task definitions."""

from urllib.parse import quote

from aiohttp import web

from tenuto.api.routing import Call, Routes, json_response
from tenuto.model.codec import Json
from tenuto.model.wire import Count
from tenuto.services.metadata import compile_workflow

route = Routes("/api/metadata")

_LONGEST_HEADER = 4000


@route("POST", "/workflow")
async def register_workflow(call: Call, body: Json, overwrite: bool = False) -> web.Response:
    warnings = await call.services.metadata.register_workflow(body, overwrite=overwrite)
    return _warning(web.Response(), warnings)


@route("PUT", "/workflow")
async def update_workflows(call: Call, body: list[Json]) -> web.Response:
    outcome, warnings = await call.services.metadata.update_workflows(body)
    return _warning(json_response(outcome), warnings)


@route("POST", "/workflow/validate")
async def validate_workflow(_: Call, body: Json) -> web.Response:
    return _warning(web.Response(), compile_workflow(body)[1])


@route("GET", "/workflow")
async def list_workflows(call: Call) -> list[Json]:
    return await call.services.metadata.workflows()


@route("GET", "/workflow/{name}")
async def get_workflow(call: Call, name: str, version: Count | None = None) -> Json:
    return await call.services.metadata.workflow(name, version)


@route("POST", "/taskdefs")
async def register_task_defs(call: Call, body: list[Json]) -> web.Response:
    return _warning(web.Response(), await call.services.metadata.register_task_defs(body))


@route("PUT", "/taskdefs")
async def update_task_def(call: Call, body: Json) -> web.Response:
    return _warning(web.Response(), await call.services.metadata.update_task_def(body))


@route("GET", "/taskdefs")
async def list_task_defs(call: Call) -> list[Json]:
    return await call.services.metadata.task_defs()


@route("GET", "/taskdefs/{name}")
async def get_task_def(call: Call, name: str) -> Json:
    return await call.services.metadata.task_def(name)


def _warning(response: web.Response, warnings: list[str]) -> web.Response:
    """Conductor's clients expect an empty body here, so warnings travel in a header."""
    if warnings:
        text = quote("; ".join(warnings), safe=" ',:;[]")
        response.headers["Tenuto-Warning"] = text[:_LONGEST_HEADER]
    return response

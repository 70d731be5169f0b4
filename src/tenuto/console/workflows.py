"""/workflows: the registered workflows, their versions, and a form to start one."""

import re

from aiohttp import web

from tenuto.console.graph.layout import draw
from tenuto.console.page import Page, url
from tenuto.console.routing import Form, Routes, Visit, see_other
from tenuto.console.schema_forms import Field, field_of, filled, further
from tenuto.model.agent_client import KEY_HEADER
from tenuto.model.codec import Json, as_text
from tenuto.model.roles import Need
from tenuto.model.wire import Count, Label, convert
from tenuto.model.workflows import StartWorkflowRequest

route = Routes("/workflows")

_INPUT_REFERENCE = re.compile(r"\$\{workflow\.input\.([\w-]+)")
_CORRELATION = Field("correlationId", ("correlationId",), "Correlation id", "text")
_OPTIONS = [
    _CORRELATION,
    field_of("labels", {"type": "object", "description": 'Such as {"customer": "c-7"}'}),
]


@route("GET", needs=Need.READ)
async def registered_workflows(visit: Visit) -> Page:
    return Page("workflows.html", {"workflows": await visit.services.metadata.latest_workflows()})


@route("GET", "/{name:[^/]+}", needs=Need.READ)
async def one_workflow(visit: Visit, name: Label, version: Count | None = None) -> Page:
    metadata = visit.services.metadata
    definition = await metadata.workflow(name, version)
    *inputs, more = _input_fields(definition)
    context = {
        "definition": definition,
        "drawing": draw(definition),
        "versions": (await metadata.workflow_versions()).get(name, []),
        "inputs": inputs or [more],
        "options": [more, *_OPTIONS] if inputs else _OPTIONS,
    }
    return Page("workflow.html", context)


@route("POST", "/{name:[^/]+}/start", needs=Need.OPERATE)
async def start_workflow(
    visit: Visit, form: Form, name: Label, version: Count | None = None
) -> web.Response:
    definition = await visit.services.metadata.workflow(name, version)
    asked = filled(_OPTIONS, form) | {
        "name": name,
        "version": definition["version"],
        "input": filled(_input_fields(definition), form),
        "createdBy": visit.actor,
        "idempotencyKey": visit.request.headers.get(KEY_HEADER, ""),
        "idempotencyStrategy": "RETURN_EXISTING",
    }
    started = await visit.services.workflows.start(convert(asked, StartWorkflowRequest))
    return see_other(url("runs", started))


def _input_fields(definition: Json) -> list[Field]:
    """One for each input that the workflow declares or refers to, and a last one for the rest."""
    declared = definition.get("inputParameters")
    names = [as_text(name) for name in declared] if isinstance(declared, list) else []
    names += _INPUT_REFERENCE.findall(as_text(definition))
    properties: Json = {name: {"title": name} for name in names}
    for name, value in definition.get("inputTemplate", {}).items():
        properties[name] = {"title": name, "description": f"If empty: {as_text(value)}"}
    fields = [field_of(name, schema, prefix="input.") for name, schema in properties.items()]
    return [*fields, further("Other input" if fields else "Input")]

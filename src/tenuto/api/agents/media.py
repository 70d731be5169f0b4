"""/api/media: the files behind the references in a run's `media`."""

from aiohttp import web

from tenuto.api.routing import Call, Routes
from tenuto.model.roles import Need
from tenuto.model.wire import Label

route = Routes("/api/media")


@route("GET", "/{reference}", needs=Need.READ)
async def stored_file(call: Call, reference: Label) -> web.Response:
    """For a worker that is handed a reference, such as `media:9f86...`."""
    file = await call.services.media.stored(reference)
    headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    return web.Response(body=file.body, content_type=file.type, headers=headers)

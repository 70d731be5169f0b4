"""/api-docs. The document is made when it is first asked for, so it costs a start nothing."""

from functools import cache

from aiohttp import web

from tenuto.api.docs.openapi import describe
from tenuto.api.docs.page import render
from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.roles import Need


def docs_routes(app: web.Application) -> Routes:
    route = Routes("/api-docs")
    document = cache(lambda: describe(app))

    @route("GET", needs=Need.READ)
    async def openapi_document(_: Call) -> Json:
        return document()

    @route("GET", "/ui", needs=Need.READ)
    async def readable_page(_: Call) -> web.Response:
        return web.Response(text=render(document()), content_type="text/html")

    return route

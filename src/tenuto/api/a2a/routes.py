"""The list, the cards and the endpoints."""

from urllib.parse import quote

from aiohttp import web

from tenuto.api.a2a import rpc
from tenuto.api.a2a.cards import card_response
from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json, whole_characters
from tenuto.model.roles import Need
from tenuto.services.a2a.directory import Directory

_CARD = "/.well-known/agent-card.json"


def a2a_routes(directory: Directory, public_url: str = "") -> list[web.RouteDef]:
    route = Routes("/api/a2a/{kind:agent|workflow}")

    def url_of(call: Call, kind: str, name: str) -> str:
        origin = public_url or f"{call.request.scheme}://{whole_characters(call.request.host)}"
        return f"{origin.rstrip('/')}/api/a2a/{kind}/{quote(name, safe='')}"

    @route("GET", needs=Need.READ)
    async def served(call: Call, kind: str) -> list[Json]:
        urls = {each.name: url_of(call, kind, each.name) for each in await directory.profiles(kind)}
        return [{"name": name, "url": url, "agentCard": url + _CARD} for name, url in urls.items()]

    @route("GET", "/{name}" + _CARD, needs=Need.NOTHING)
    @route("GET", "/{name}/.well-known/agent.json", needs=Need.NOTHING)
    async def card(call: Call, kind: str, name: str) -> web.Response:
        profile = await directory.profile(kind, name)
        needs_key = await call.services.keys.required()
        return card_response(call.request, profile, url_of(call, kind, name), needs_key)

    @route("POST", "/{name}", needs=Need.WORK)
    @route("POST", "/{name}/", needs=Need.WORK)
    @route("POST", "/{name}/rpc", needs=Need.WORK)
    async def endpoint(call: Call, kind: str, name: str) -> web.StreamResponse:
        return await rpc.answer(call.request, directory, kind, name)

    return route.table

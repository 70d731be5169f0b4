"""Routes as typed functions.

A route's first parameter is the `Call`. One named `body` takes the request's JSON, whatever its
content type says. The others come from the path, or from the query under their camelCase names.
A `Sequence` is given by repeating its name, or with commas.
Returning text sends plain text, None an empty 200, and anything else JSON.
A parameter or field that the route has no place for is named in a warning.
A route says what it `needs` of a key. One that does not is for admins alone.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import quote

import msgspec
from aiohttp import web

from tenuto.api.bodies import read_body
from tenuto.gate import declared, key_of
from tenuto.model.codec import encode, parse, storable
from tenuto.model.errors import InvalidError, located
from tenuto.model.roles import Key, Need
from tenuto.model.wire import convert, parameters_of
from tenuto.services.services import Services

Route = Callable[..., Awaitable[Any]]
R = TypeVar("R", bound=Route)

SERVICES = web.AppKey("services", Services)
_WARNINGS = web.RequestKey("warnings", list[str])

_LONGEST_HEADER = 4000


@dataclass(frozen=True, slots=True)
class Call:
    request: web.Request
    services: Services

    @property
    def key(self) -> Key | None:
        return key_of(self.request)

    @property
    def actor(self) -> str:
        """The name that this call's commands record."""
        return self.key.name if self.key else "api"

    def warn(self, warnings: list[str]) -> None:
        self.request.setdefault(_WARNINGS, []).extend(warnings)


async def send_warnings(request: web.Request, response: web.StreamResponse) -> None:
    """Conductor's clients expect its own bodies, often empty, so warnings travel in a header."""
    if warnings := request.get(_WARNINGS):
        text = quote("; ".join(warnings), safe=" ',:;[]")
        response.headers["Tenuto-Warning"] = text[:_LONGEST_HEADER]


class Routes:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.table: list[web.RouteDef] = []

    def __call__(
        self, method: str, path: str = "", *, needs: Need = Need.ADMINISTER
    ) -> Callable[[R], R]:
        def add(route: R) -> R:
            # No HEAD: on a poll it would take a task and send nothing.
            options = {"allow_head": False} if method == "GET" else {}
            handler = declared(_handler(route), needs)
            self.table.append(web.route(method, self._prefix + path, handler, **options))
            return route

        return add


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=encode(value), status=status, content_type="application/json")


def address_of(route: Route) -> type[msgspec.Struct]:
    """What a route takes from its path and query."""
    return parameters_of(route, without="body", rename="camel")


def _handler(route: Route) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
    hints = get_type_hints(route, include_extras=True)
    address = address_of(route)
    repeatable = [name for name, hint in hints.items() if get_origin(hint) is Sequence]

    @wraps(route)  # which is how the OpenAPI document finds the route
    async def handle(request: web.Request) -> web.StreamResponse:
        given = {key: value for key, value in request.query.items() if value} | request.match_info
        if any("\0" in value for value in given.values()):
            raise InvalidError("An address cannot hold a NUL character")
        lists = {
            key: [item for value in request.query.getall(key) for item in value.split(",") if item]
            for key in repeatable
            if key in given
        }
        call = Call(request, request.app[SERVICES])
        unknown: list[str] = []
        with located("In the path or query"):
            arguments = msgspec.structs.asdict(convert(storable(given | lists), address, unknown))
        if "body" in hints:
            arguments["body"] = convert(
                parse(await read_body(request) or b"{}"), hints["body"], unknown
            )
        call.warn([f"'{path.removeprefix('$.')}' has no effect" for path in unknown])
        match await route(call, **arguments):
            case web.StreamResponse() as response:
                return response
            case None:
                return web.Response()
            case str(text):
                return web.Response(text=text)
            case value:
                return json_response(value)

    return handle

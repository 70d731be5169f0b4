"""How a command talks to a running server."""

from typing import TypeVar

import uvloop

from tenuto.clients.http import open_operator_session
from tenuto.clients.rest import Rest
from tenuto.model.errors import located

T = TypeVar("T")


def ask(
    server: str,
    kind: type[T],
    method: str,
    *path: str,
    query: dict[str, str | int] | None = None,
    body: object = None,
) -> T:
    """One call below /api, with its JSON reply read as `kind`. A refusal is a `TenutoError`."""

    async def call() -> T:
        async with open_operator_session() as session:
            with located("--server"):
                api = Rest(session, server)
            return api.decode(await api.call(method, *path, query=query, body=body), kind)

    return uvloop.run(call())

"""How a command talks to a running server."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TypeVar

import uvloop
from aiohttp import ClientConnectorError

from tenuto.clients.http import open_operator_session
from tenuto.clients.rest import Rest, login_from
from tenuto.model.errors import InvalidError, NotFoundError, UnavailableError, located

T = TypeVar("T")


def ask(
    server: str,
    kind: type[T],
    method: str,
    *path: str,
    query: Mapping[str, str | int | list[str]] | None = None,
    body: object = None,
) -> T:
    """One call below /api, with its JSON reply read as `kind`. A refusal is a `TenutoError`."""

    async def call() -> T:
        async with connected(server) as api:
            return api.decode(await api.call(method, *path, query=query, body=body), kind)

    return uvloop.run(call())


def tell(server: str, method: str, *path: str, query: dict[str, str | int] | None = None) -> None:
    """Like `ask`, for a call whose reply is empty."""

    async def call() -> None:
        async with connected(server) as api:
            await api.call(method, *path, query=query)

    uvloop.run(call())


@asynccontextmanager
async def connected(server: str) -> AsyncIterator[Rest]:
    login = login_from(os.environ)
    async with open_operator_session() as session:
        with located("--server"):
            api = Rest(session, server, login)
        try:
            yield api
        except UnavailableError as error:
            if not isinstance(error.__cause__, ClientConnectorError):
                raise
            advice = "Start one with `tenuto serve`, or name yours with --server"
            raise UnavailableError(f"No server answers at {error}. {advice}") from error


_WHOLE = 36
_SHORT = 8


def short(id: str) -> str:
    return id[:_SHORT]


def run_id(server: str, typed: str) -> str:
    if len(typed) >= _WHOLE:
        return typed
    return only(typed, starting_with(server, typed)["runs"], "run", "tenuto runs")


def starting_with(server: str, typed: str) -> dict[str, list[str]]:
    """The ids of `runs` and of `pauses`."""
    return ask(server, dict[str, list[str]], "GET", "ids", typed.lower())


def only(typed: str, found: list[str], noun: str, listing: str) -> str:
    if not found:
        raise NotFoundError(f"No {noun} has an id that begins with '{typed}'. See `{listing}`")
    if len(found) > 1:
        raise InvalidError("\n".join([f"Several ids begin with '{typed}'. Type more of:", *found]))
    return found[0]

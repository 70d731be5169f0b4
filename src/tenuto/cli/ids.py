"""Ids as people type them: any beginning that only one id has."""

from tenuto.cli.client import ask
from tenuto.model.errors import InvalidError, NotFoundError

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

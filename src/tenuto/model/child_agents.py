"""An agent that another agent runs."""

from typing import NamedTuple

from tenuto.model.codec import Json
from tenuto.model.wire import Name, Wire, convert


class Child(NamedTuple):
    name: str
    config: Json | None = None  # without one, `name` is that of a workflow or a deployed agent


class _Named(Wire):
    name: Name
    external: bool = False
    agents: list[Json] = []
    planner: Json | None = None


def child_from(config: Json) -> Child:
    named = convert(config, _Named)
    is_team = named.agents or named.planner  # which the SDK calls external if it has no model
    return Child(named.name, None if named.external and not is_team else config)

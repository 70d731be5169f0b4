"""The agents that another agent runs, and how a team's members pass work to one another."""

from typing import Any, Literal, NamedTuple

from tenuto.model.codec import Json
from tenuto.model.wire import Label, Name, Wire, convert


class Gate(Wire):
    """Ends a pipeline early: when a stage's reply contains `text`, or when a worker says so."""

    type: Literal["text_contains"] | None = None
    text: str = ""
    case_sensitive: bool = True
    task_name: Label = ""


class HandoffRule(Wire):
    type: Literal["on_text_mention", "on_tool_result", "on_condition"]
    target: Name
    text: str = ""
    tool_name: str = ""
    result_contains: str = ""
    task_name: Label = ""


class ToolTrigger(Wire):
    """An `on_tool_result` rule, as the member that calls the tool knows it."""

    rank: int  # its index among the swarm's rules
    tool_name: str
    result_contains: str = ""


class TransferConfig(Wire):
    target: Name
    triggers: list[ToolTrigger] = []  # these make the transfer without the model's asking


class Member(Wire):
    """What a team knows of one of its `agents`, even of one that is run by its deployed name."""

    name: Name
    description: str = ""
    instructions: Any = ""
    introduction: str = ""
    gate: Gate | None = None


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

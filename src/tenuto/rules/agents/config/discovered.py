"""The agent that a run goes on with, once its `mcp` and `api` tools have been listed.

It follows from the tasks that listed and picked them, so a run that is loaded has the same tools.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from tenuto.model.codec import Json, from_python, parse, without_nulls
from tenuto.model.discovery import ListedTool, Listing, ToolSource
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.wire import convert
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.tool_types.base import DiscoveryType

_LONGEST_NAME = 64


class Source(NamedTuple):
    declared: Json
    type: DiscoveryType[Any]
    listing_ref: str
    picking_ref: str

    @property
    def settings(self) -> ToolSource:
        settings: ToolSource = self.type.settings
        return settings

    def allowed(self, listing: TaskRecord) -> list[ListedTool]:
        names = self.settings.tool_names
        tools = convert(listing.output, Listing).tools
        return [tool for tool in tools if names is None or tool.name in names]


def sources_of(agent: Agent) -> list[Source]:
    name = agent.config.name
    return [
        Source(
            agent.source["tools"][index],
            source,
            f"{name}_list_{source.tool.tool_type}_{index}",
            f"{name}_pick_tools_{index}",
        )
        for index, source in agent.sources.items()
    ]


def with_discovered_tools(declared: Agent, tasks: Mapping[str, TaskRecord]) -> Agent:
    own = enumerate(declared.source["tools"])
    tools = {tool["name"]: tool for index, tool in own if index not in declared.sources}
    for source in sources_of(declared):
        inherited = source.declared
        if extras := declared.extras.tools.get(inherited["name"]):
            inherited = from_python(extras) | without_nulls(inherited)
        for listed in _offered(source, tasks):
            name = next(name for name in _names_for(listed) if name not in tools)
            tool_type, config = source.type.discovered(listed)
            tools[name] = inherited | {
                "name": name,
                "description": listed.description,
                "inputSchema": listed.input_schema,
                "toolType": tool_type,
                "config": config | {"headers": source.settings.headers},
            }
            if listed.is_unsafe_to_repeat and not inherited.get("onUnknownOutcome"):
                tools[name]["onUnknownOutcome"] = "ask"
    agent = Agent(declared.source | {"tools": list(tools.values())})
    agent.declared = declared
    return agent


def _offered(source: Source, tasks: Mapping[str, TaskRecord]) -> list[ListedTool]:
    tools = source.allowed(tasks[source.listing_ref])
    if picking := tasks.get(source.picking_ref):
        by_name = {tool.name: tool for tool in tools}
        names = dict.fromkeys(_names_in(picking.output["result"]))
        tools = [by_name[name] for name in names if name in by_name] or tools
    return tools[: source.settings.max_tools]


def _names_in(answer: str) -> list[str]:
    """The JSON list in an answer, whatever the model wrapped it in."""
    with suppress(InvalidError):
        return convert(parse(answer[answer.find("[") : answer.rfind("]") + 1]), list[str])
    return []


def _names_for(tool: ListedTool) -> Iterator[str]:
    """Names that a strict provider accepts, nearest to the tool's own first."""
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", tool.name[:_LONGEST_NAME]) or "tool"
    yield name
    for number in count(2):
        suffix = f"_{number}"
        yield name[: _LONGEST_NAME - len(suffix)] + suffix

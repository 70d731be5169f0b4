"""The agent that a run goes on with, once its `mcp` and `api` tools have been listed.

It follows from the tasks that listed and picked them, so a run that is loaded has the same tools.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from tenuto.model.codec import Json, from_python, parse, without_nulls
from tenuto.model.discovery import SOURCE_TYPES, ApiSource, ListedTool, Listing, McpSource
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.wire import convert
from tenuto.rules.agents.agent import Agent

_LONGEST_NAME = 64


class Source(NamedTuple):
    """A declared tool that stands for many. Several may share a name, so refs go by place."""

    declared: Json
    config: McpSource | ApiSource
    listing_ref: str
    picking_ref: str

    def allowed(self, listing: TaskRecord) -> list[ListedTool]:
        names = self.config.tool_names
        tools = convert(listing.output, Listing).tools
        return [tool for tool in tools if names is None or tool.name in names]


def sources_of(agent: Agent) -> list[Source]:
    name = agent.config.name
    return [
        Source(
            agent.source["tools"][place],
            convert(tool.config, SOURCE_TYPES[tool.tool_type]),
            f"{name}_list_{tool.tool_type}_{place}",
            f"{name}_pick_tools_{place}",
        )
        for place, tool in enumerate(agent.config.tools)
        if tool.tool_type in SOURCE_TYPES
    ]


def with_found_tools(declared: Agent, tasks: Mapping[str, TaskRecord]) -> Agent:
    own = [tool for tool in declared.source["tools"] if tool.get("toolType") not in SOURCE_TYPES]
    tools = {tool["name"]: tool for tool in own}
    for source in sources_of(declared):
        inherited = source.declared
        if extras := declared.extras.tools.get(inherited["name"]):
            inherited = from_python(extras) | without_nulls(inherited)
        for listed in _offered(source, tasks):
            name = next(name for name in _names_for(listed) if name not in tools)
            tools[name] = inherited | _as_tool(source.config, listed) | {"name": name}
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
    return tools[: source.config.max_tools]


def _names_in(answer: str) -> list[str]:
    """The JSON list in an answer, whatever the model wrapped it in."""
    with suppress(InvalidError):
        names: list[str] = convert(
            parse(answer[answer.find("[") : answer.rfind("]") + 1]), list[str]
        )
        return names
    return []


def _names_for(tool: ListedTool) -> Iterator[str]:
    """Names that a strict provider accepts, nearest to the tool's own first."""
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", tool.name[:_LONGEST_NAME]) or "tool"
    yield name
    for number in count(2):
        suffix = f"_{number}"
        yield name[: _LONGEST_NAME - len(suffix)] + suffix


def _as_tool(config: McpSource | ApiSource, listed: ListedTool) -> Json:
    if isinstance(config, McpSource):
        tool_type, request = "mcp", {"mcpServer": config.server_url, "method": listed.name}
    else:
        tool_type, request = "http", listed.request
    return {
        "description": listed.description,
        "inputSchema": listed.input_schema,
        "toolType": tool_type,
        "config": request | {"headers": config.headers},
    }

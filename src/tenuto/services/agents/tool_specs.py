"""Functions' descriptions and schemas, for agents whose config gives only a tool's name.

They are kept in the catalog, because a function may be in another process than the agent.
"""

import msgspec

from tenuto.engine.catalog import Catalog, content_hash
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import Name, convert
from tenuto.rules.agents import Agent

_TOOL = "tool"


class ToolSpecs:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def announce(self, specs: list[ToolSpec]) -> None:
        """Either all are valid, or none is stored."""
        for spec in specs:
            with located(f"Tool '{spec.name}'"):
                convert(spec.name, Name)
                if spec.input_schema.get("type", "object") != "object":
                    raise InvalidError("the `type` of its inputSchema must be 'object'")
        for spec in specs:
            source = msgspec.to_builtins(spec)
            known = await self._catalog.find(_TOOL, spec.name)
            if known is None or known.hash != content_hash(source):
                await self._catalog.register(_TOOL, spec.name, 1, source, overwrite=True)

    async def announced(self) -> dict[str, Json]:
        entries = await self._catalog.entries(_TOOL)
        return {entry.name: await self._catalog.source(entry.hash) for entry in entries}

    async def completed(self, agent: Agent) -> Agent:
        specs: dict[str, Json] = {}
        for tool in agent.source.get("tools") or []:
            if _gaps(agent, tool) and (entry := await self._catalog.find(_TOOL, tool["name"])):
                specs[entry.name] = await self._catalog.source(entry.hash)
        return with_specs(agent, specs) if specs else agent


def with_specs(agent: Agent, specs: dict[str, Json]) -> Agent:
    """The agent with its worker tools' gaps filled, or the same object if none can be."""

    def filled(tool: Json) -> Json:
        spec = specs.get(tool["name"], {})
        return tool | {key: spec[key] for key in _gaps(agent, tool) if key in spec}

    given = agent.source.get("tools") or []
    tools = [filled(tool) for tool in given]
    return agent if tools == given else Agent(agent.source | {"tools": tools})


def _gaps(agent: Agent, tool: Json) -> list[str]:
    keys = ("description", "inputSchema") if tool["name"] in agent.workers else ()
    return [key for key in keys if not tool.get(key)]

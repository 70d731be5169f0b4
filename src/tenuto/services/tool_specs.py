"""What functions say of themselves, for agents whose config names a tool and no more.

It is kept in the catalog, because the function may be in another process than the agent.
"""

import msgspec

from tenuto.engine.catalog import Catalog, content_hash
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import Name, convert
from tenuto.rules.agents.agent import Agent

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

    async def completed(self, agent: Agent) -> Agent:
        """The agent with its worker tools' gaps filled, or the same object if none can be."""
        given = agent.source.get("tools") or []
        tools = [await self._filled(t) if t["name"] in agent.workers else t for t in given]
        return agent if tools == given else Agent(agent.source | {"tools": tools})

    async def _filled(self, tool: Json) -> Json:
        gaps = [key for key in ("description", "inputSchema") if not tool.get(key)]
        if not gaps or not (entry := await self._catalog.find(_TOOL, tool["name"])):
            return tool
        announced = await self._catalog.source(entry.hash)
        return tool | {key: announced[key] for key in gaps if key in announced}

"""Functions' descriptions and schemas, for agents whose config gives only a tool's name.

They are kept in the catalog, because a function may be in another process than the agent.
"""

from collections.abc import Collection

import msgspec

from tenuto.engine.catalog import TOOL, Catalog, content_hash
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import Name, convert
from tenuto.rules.agents import Agent
from tenuto.rules.tasks.run import Environment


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
            known = await self._catalog.find(TOOL, spec.name)
            if known is None or known.hash != content_hash(source):
                await self._catalog.register(TOOL, spec.name, 1, source, overwrite=True)

    async def announced(self) -> dict[str, Json]:
        entries = await self._catalog.entries(TOOL)
        return {entry.name: await self._catalog.source(entry.hash) for entry in entries}

    async def completed(self, agent: Agent) -> Agent:
        specs: dict[str, Json] = {}
        for tool in agent.source.get("tools") or []:
            if _gaps(agent, tool) and (entry := await self._catalog.find(TOOL, tool["name"])):
                specs[entry.name] = await self._catalog.source(entry.hash)
        return with_specs(agent, specs) if specs else agent


def with_specs(agent: Agent, specs: dict[str, Json]) -> Agent:
    """The agent with its worker tools' gaps filled, or the same object if none can be."""

    def filled(tool: Json) -> Json:
        spec = specs.get(tool["name"], {})
        if not (gaps := _gaps(agent, tool)) or not spec:
            return tool
        config = {"config": (tool.get("config") or {}) | {"fromFunction": gaps}}
        return tool | {key: spec[key] for key in gaps if key in spec} | config

    given = agent.source.get("tools") or []
    tools = [filled(tool) for tool in given]
    return agent if tools == given else Agent(agent.source | {"tools": tools})


def _gaps(agent: Agent, tool: Json) -> list[str]:
    settings = agent.worker_settings.get(tool["name"])
    if settings is None or settings.task_name or settings.from_function is not None:
        return []
    return [key for key in ("description", "inputSchema") if not tool.get(key)]


def check_names(agent: Agent, node: Environment, domains: Collection[str] = ()) -> list[str]:
    """Warnings of tools that describe one function, while the server runs another of that name.

    Raises InvalidError if their arguments differ so that every call would fail.
    """
    warnings = []
    for name, settings in agent.worker_settings.items():
        tool, task_name = agent.tools[name], agent.task_name(name)
        function = node.tool_spec(task_name) if node.has_handler(task_name) else None
        if function is None or task_name in domains or "inputSchema" in settings.follows:
            continue
        if not isinstance(given := tool.input_schema.get("properties"), dict):
            continue
        clash = f"The server's own function '{task_name}' would take the calls of the tool '{name}'"
        advice = "If they are two functions, rename one"
        taken = function.input_schema.get("properties", {})
        if lacking := [
            key for key in function.input_schema.get("required", ()) if key not in given
        ]:
            raise InvalidError(f"{clash}, which lacks its argument `{lacking[0]}`. {advice}")
        differs = tool.description not in ("", function.description)
        if given.keys() != taken.keys() or (differs and "description" not in settings.follows):
            warnings.append(f"{clash}, which is described differently. {advice}")
    return warnings

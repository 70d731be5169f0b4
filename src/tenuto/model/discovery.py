"""Tools that a run finds when it starts: those of an MCP server, or the operations of an API."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from tenuto.model.codec import Json
from tenuto.model.wire import Text, Wire


class ToolSource(msgspec.Struct, kw_only=True):
    """The SDK writes these configs in snake case."""

    headers: dict[str, Text] = {}
    tool_names: list[str] | None = None
    max_tools: Annotated[int, Meta(ge=1)] = 32
    credentials: list[str] = []


class ListedTool(Wire):
    name: str
    description: str = ""
    input_schema: Json = {}
    request: Json = {}  # for an API's operation, the config of an `http` tool that calls it
    annotations: Any = None  # an MCP server's hints. Malformed ones must not spoil the list

    @property
    def is_unsafe_to_repeat(self) -> bool:
        hints = self.annotations if isinstance(self.annotations, dict) else {}
        return hints.get("destructiveHint") is True and hints.get("idempotentHint") is not True


class Listing(Wire):
    tools: list[ListedTool] = []

"""`api`: each operation of an API's description becomes an `http` tool."""

import re

from tenuto.model.codec import Json, without_nulls
from tenuto.model.discovery import ListedTool, ToolSource
from tenuto.model.tasks import HTTP, LIST_API_TOOLS
from tenuto.rules.agents.tool_types.base import DiscoveryType

_AROUND_ORIGIN = re.compile(r"^(\w+://)(?:[^/?#\\]*@)?([^/?#]*).*", re.DOTALL)


class ApiSource(ToolSource):
    url: str
    allowed_origins: list[str] = []  # where `headers` may go, besides the origin of `url`


class ApiTool(DiscoveryType[ApiSource]):
    settings_type, task_type, listing_type = ApiSource, HTTP, LIST_API_TOOLS

    @property
    def address(self) -> str:
        return self.settings.url

    def listing_input(self) -> Json:
        return without_nulls({"specUrl": self.address, "toolNames": self.settings.tool_names})

    def listing_problem(self, found: list[ListedTool]) -> str | None:
        """Any header may be a secret, so a description cannot choose who gets them."""
        named = {_origin(str(tool.request.get("url"))) for tool in found}
        others = named - {_origin(url) for url in (self.address, *self.settings.allowed_origins)}
        if not (others and self.settings.headers):
            return None
        return (
            f"The description would send `headers` to {', '.join(sorted(others))}, away from the"
            " origin of `url`. If that is meant, add it to the tool's `allowed_origins`"
        )

    def discovered(self, listed: ListedTool) -> tuple[str, Json]:
        return "http", listed.request


def _origin(url: str) -> str:
    return _AROUND_ORIGIN.sub(r"\1\2", url).lower()

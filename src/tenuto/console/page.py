"""What a route hands back to be shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tenuto.model.codec import whole_characters


@dataclass(frozen=True, slots=True)
class Page:
    template: str
    context: Mapping[str, Any] = field(default_factory=dict)
    live: bool = False  # the browser follows it: the route runs again, and changes are patched in
    status: int = 200

    def render(self, visit: object) -> str:
        from tenuto.console.templating import TEMPLATES  # slow to import

        template = TEMPLATES.get_template(self.template)
        return whole_characters(
            template.render({"visit": visit, "live": self.live, **self.context})
        )

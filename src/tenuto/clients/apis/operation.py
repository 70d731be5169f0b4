"""One operation of an API as a tool, whichever format described it."""

import re
from dataclasses import dataclass, field

from tenuto.model.codec import Json
from tenuto.model.discovery import ListedTool

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
METHODS = ("get", "head", "delete", "options", "post", "put", "patch")

_WHOLE_BODY = "body"


@dataclass
class Operation:
    name: str
    description: str
    method: str
    base_url: str
    path: str
    parameters: Json = field(default_factory=dict)  # schemas, for the path and the query
    required: list[str] = field(default_factory=list)
    body: Json | None = None
    body_required: bool = False
    content_type: str = JSON

    def as_tool(self) -> ListedTool:
        in_path = re.findall(r"\{([^{}]+)\}", self.path)
        properties = {name: {"type": "string"} for name in in_path} | self.parameters
        required = in_path + self.required
        request: Json = {
            "url": self.base_url,
            "method": self.method.upper(),
            "pathTemplate": self.path,
            "queryParams": [name for name in self.parameters if name not in in_path],
            "contentType": self.content_type,
        }
        if self.body is not None:
            fields, needed = self.body.get("properties"), self.body.get("required", [])
            if not fields or fields.keys() & properties.keys() or self.method == "delete":
                request["bodyParam"] = _WHOLE_BODY
                fields, needed = {_WHOLE_BODY: self.body}, [_WHOLE_BODY] * self.body_required
            properties |= fields
            required += needed
        schema = {"type": "object", "properties": properties, "required": sorted(set(required))}
        return ListedTool(self.name, self.description, schema, request)


def name_from(*words: str) -> str:
    """A name for an operation that has no id."""
    return "_".join(re.findall(r"[a-z0-9]+", " ".join(words).lower()))

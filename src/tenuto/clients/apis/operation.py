"""One operation of an API as a tool, whichever format described it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tenuto.clients.apis.schemas import resolved
from tenuto.model.codec import Json, from_python
from tenuto.model.discovery import ListedTool
from tenuto.model.parameters import Parameter, Style, cookie_names, header_key

JSON = "application/json"
METHODS = ("get", "head", "delete", "options", "post", "put", "patch")

_WHOLE_BODY = "body"


@dataclass
class Operation:
    name: str
    description: str
    method: str
    base_url: str
    path: str
    parameters: Json = field(default_factory=dict)  # each argument's schema
    places: dict[str, Parameter] = field(default_factory=dict)
    field_styles: dict[str, Style] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    body: Json | None = None
    body_required: bool = False
    content_type: str = JSON

    @property
    def _in_path(self) -> list[str]:
        return re.findall(r"\{([^{}]+)\}", self.path)

    def add(self, parameter: Parameter, schema: Json, required: bool) -> None:
        """Two places may use one name, so an argument's own name can differ."""
        argument = parameter.name
        if parameter.place != "path":
            argument = self._free_name(argument, parameter.place)
        elif argument not in self._in_path:
            return
        self.parameters[argument], self.places[argument] = schema, parameter
        self.required += [argument] * required

    def _free_name(self, name: str, suffix: str) -> str:
        while name in self.parameters or name in self._in_path:
            name += f"_{suffix}"
        return name

    def as_tool(self) -> ListedTool:
        in_path = self._in_path
        properties = {name: {"type": "string"} for name in in_path} | self.parameters
        required = in_path + self.required
        request: Json = {
            "url": self.base_url,
            "method": self.method.upper(),
            "pathTemplate": self.path,
            "queryParams": [
                name for name in self.parameters if name not in (*in_path, *self.places)
            ],
            "argumentStyles": from_python(self.places),
            "fieldStyles": from_python(self.field_styles),
            "contentType": self.content_type,
        }
        if self.body is not None:
            fields, needed = self.body.get("properties"), self.body.get("required", [])
            if not fields or fields.keys() & properties.keys() or self.method == "delete":
                whole = request["bodyParam"] = self._free_name(_WHOLE_BODY, "content")
                fields, needed = {whole: self.body}, [whole] * self.body_required
            properties |= fields
            required += needed
        schema = {"type": "object", "properties": properties, "required": sorted(set(required))}
        return ListedTool(self.name, self.description, schema, request)


def name_from(*words: str) -> str:
    """A name for an operation that has no id."""
    return "_".join(re.findall(r"[a-z0-9]+", " ".join(words).lower()))


# These carry a login, frame or route the request, or are set by the HTTP task.
_HEADERS = re.compile(
    r"authorization|cookie|proxy-.*|accept|accept-encoding|content-(type|length|encoding)"
    r"|connection|expect|keep-alive|te|trailer|transfer-encoding|upgrade"
    r"|host|forwarded|x-forwarded-.*|x-real-ip|x-(original|rewrite)-url"
    r"|x-http-method|x-(http-)?method-override|idempotency-key|traceparent|tracestate"
)


class Reserved:
    def __init__(self, document: Json, own_headers: Mapping[str, str | None]) -> None:
        schemes = document.get("components", {}).get("securitySchemes")
        schemes = schemes or document.get("securityDefinitions") or {}
        keys = [resolved(document, scheme) for scheme in schemes.values()]
        in_headers = [key.get("name", "") for key in keys if key.get("in") == "header"]
        in_cookies = [key.get("name", "") for key in keys if key.get("in") == "cookie"]
        self._headers = set(map(header_key, (*own_headers, *in_headers)))
        self._cookies = {*cookie_names(own_headers), *in_cookies}

    def has(self, place: str, name: str) -> bool:
        if place == "header":
            return header_key(name) in self._headers or bool(_HEADERS.fullmatch(header_key(name)))
        return place == "cookie" and name in self._cookies

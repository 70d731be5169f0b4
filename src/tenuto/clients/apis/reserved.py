"""The headers and cookies that a description cannot hand to the model."""

import re
from collections.abc import Mapping

from tenuto.clients.apis.schemas import resolved
from tenuto.model.codec import Json
from tenuto.model.parameters import cookie_names, header_key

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

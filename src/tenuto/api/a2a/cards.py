"""One card for both versions: each reads its own fields and skips the other's."""

from hashlib import sha256

from aiohttp import web

from tenuto.api.a2a.versions import VERSIONS
from tenuto.model.a2a import MEDIA_TYPES, Profile
from tenuto.model.codec import Json, encode
from tenuto.model.media import SIGNATURES

_FRESH_SECONDS = 60
_BEARER: Json = {
    "securitySchemes": {
        "key": {"httpAuthSecurityScheme": {"scheme": "bearer"}, "type": "http", "scheme": "bearer"}
    },
    "securityRequirements": [{"schemes": {"key": {"list": []}}}],
    "security": [{"key": []}],
}


def card_response(
    request: web.Request, profile: Profile, url: str, needs_key: bool
) -> web.Response:
    body = encode(_card(profile, url) | (_BEARER if needs_key else {}))
    tag = sha256(body).hexdigest()[:32]
    headers = {"ETag": f'"{tag}"', "Cache-Control": f"max-age={_FRESH_SECONDS}"}
    if any(known.value in (tag, "*") for known in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, content_type="application/json", headers=headers)


def _card(profile: Profile, url: str) -> Json:
    about: Json = {"name": profile.name, "description": profile.description}
    return about | {
        "version": str(profile.version),
        "capabilities": {"streaming": True, "pushNotifications": False},
        "defaultInputModes": [*MEDIA_TYPES, *SIGNATURES] if profile.takes_files else MEDIA_TYPES,
        "defaultOutputModes": MEDIA_TYPES,
        "skills": [{"id": profile.name, **about, "tags": profile.tags}],
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version.number}
            for version in VERSIONS
        ],
        # The same, as 0.3 says it.
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
    }

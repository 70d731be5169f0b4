"""The libpq settings in a URL that asyncpg does not know, and would send on to the server."""

import os
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from tenuto.model.errors import InvalidError

_CONNECT_SECONDS = 5
_NO_LIMIT = 2**31  # seconds
_TCP_OPTIONS = {  # the names that systems give each
    "keepalives_idle": ("TCP_KEEPIDLE", "TCP_KEEPALIVE"),
    "keepalives_interval": ("TCP_KEEPINTVL",),
    "keepalives_count": ("TCP_KEEPCNT",),
    "tcp_user_timeout": ("TCP_USER_TIMEOUT",),
}
# These cannot be changed, so only the values that describe what asyncpg does are taken.
_FIXED: dict[str, tuple[str, ...]] = {
    "gssencmode": ("disable", "prefer"),
    "gssdelegation": ("0",),
    "load_balance_hosts": ("disable",),
    "sslcertmode": ("allow",),
    "sslcompression": ("0",),
    "sslsni": ("1",),
    "hostaddr": (),
    "replication": (),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
}


@dataclass(frozen=True)
class Target:
    url: str
    connect_seconds: int
    socket_options: list[tuple[int, int, int]]
    verifies_for_binding: bool


def target_of(url: str) -> Target:
    """Raises ValueError if the query is malformed."""
    base, _, query = url.partition("?")
    settings = dict(parse_qsl(query, strict_parsing=True))
    for name, allowed in _FIXED.items():
        if name in settings and settings.pop(name) not in allowed:
            advice = f"Set it to {' or '.join(allowed)}" if allowed else "Remove it"
            raise InvalidError(f"The database URL's {name} is not supported as given. {advice}")
    settings.setdefault("application_name", settings.pop("fallback_application_name", "tenuto"))
    seconds = _number(settings, "connect_timeout", _CONNECT_SECONDS)
    options = _socket_options(settings)
    binding = _configure_tls(settings)
    return Target(f"{base}?{urlencode(settings)}", seconds or _NO_LIMIT, options, binding)


def _number(settings: dict[str, str], name: str, default: int) -> int:
    text = settings.pop(name, str(default))
    if not text.isdecimal() or int(text) >= 2**31:
        raise InvalidError(f"The database URL's {name} must be a whole number from 0 to 2147483647")
    return int(text)


def _socket_options(settings: dict[str, str]) -> list[tuple[int, int, int]]:
    options = [(socket.SOL_SOCKET, int(socket.SO_KEEPALIVE), _number(settings, "keepalives", 1))]
    for name, constants in _TCP_OPTIONS.items():
        if value := _number(settings, name, 0):  # 0 asks for the system's default
            known = [getattr(socket, each) for each in constants if hasattr(socket, each)]
            if not known:
                raise InvalidError(f"This system cannot apply the database URL's {name}. Remove it")
            options.append((socket.IPPROTO_TCP, known[0], value))
    return options


def _configure_tls(settings: dict[str, str]) -> bool:
    """asyncpg has no channel binding. Verifying the server also keeps out a man in the middle."""
    if settings.get("ssl") == "true":  # JDBC's spelling, which libpq takes too
        del settings["ssl"]
        settings.setdefault("sslmode", "require")
    binding = settings.pop("channel_binding", "prefer")
    if binding not in ("disable", "prefer", "require"):
        raise InvalidError("The database URL's channel_binding must be disable, prefer or require")
    required = binding == "require"
    roots = settings.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if required and not roots and not os.path.exists(os.path.expanduser("~/.postgresql/root.crt")):  # noqa: PTH110, PTH111
        roots = "system"
    if required or roots == "system":
        if settings.get("sslmode") == "disable":
            needs = "channel_binding=require" if required else "sslrootcert=system"
            raise InvalidError(f"The database URL has sslmode=disable, but {needs} needs TLS")
        settings["sslmode"] = "verify-full"
    if roots == "system":
        if not (file := ssl.get_default_verify_paths().cafile):
            raise InvalidError(
                "This system has no file of root certificates to verify the database with. "
                "Name one with sslrootcert in the database URL"
            )
        settings["sslrootcert"] = file
    return required

"""The rule for where an outbound call may go, and the connector that holds every call to it."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from tenuto.model.errors import InvalidError

ONLY_HTTP = "only http and https URLs are allowed"

_ENDS_IN_IPV4 = tuple(
    ip_network(prefix)
    for prefix in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/48")
)
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
_GLOBAL_UNICAST = ip_network("2000::/3")
_STANDS_FOR_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # older Pythons take most of it for public


class EgressRefusedError(InvalidError):
    """Nothing was sent to the address, and a retry would be refused too."""

    def __init__(self, address: str, rule: str) -> None:
        super().__init__(f"Refused to call {address}: {rule}")


def broken_rule(address: str, public_only: bool) -> str | None:
    """Why this IP address may not be connected to, or None if it may."""
    try:
        ip = ip_address(address)
    except ValueError:  # the system might read it as any address
        return "it is not an IP address in standard form"
    forms: list[IPv4Address | IPv6Address] = [ip]
    if isinstance(ip, IPv6Address):
        forms += _embedded(ip)
    if any(form.is_link_local for form in forms):
        return "link-local addresses are never allowed"
    if public_only and not all(map(_is_public, forms)):
        return "private addresses are not allowed under --public-egress-only"
    return None


def _embedded(ip: IPv6Address) -> Iterator[IPv4Address]:
    """The IPv4 addresses that a translator or a tunnel would deliver to."""
    if any(ip in prefix for prefix in _ENDS_IN_IPV4) or ip.packed[8:12] in _ISATAP_MARKS:
        yield IPv4Address(ip.packed[12:])
    if ip.sixtofour:
        yield ip.sixtofour
    yield from ip.teredo or ()


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if isinstance(ip, IPv4Address):
        return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS
    if any(ip in prefix for prefix in _STANDS_FOR_IPV4):
        return True  # the address within decides
    return ip.is_global and ip in _GLOBAL_UNICAST


class _EveryScheme(frozenset[str]):
    def __contains__(self, scheme: object) -> bool:
        return True


class GuardedConnector(aiohttp.TCPConnector):
    """Each hop of a request comes through here, whatever options the request was given."""

    allowed_protocol_schema_set = _EveryScheme()  # aiohttp's refusal would look worth a retry

    def __init__(self, public_only: bool, limit: int) -> None:
        super().__init__(limit=limit)
        self._public_only = public_only

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        if req.url.scheme not in ("http", "https"):
            raise EgressRefusedError(f"{req.url.scheme}://{req.url.host}", ONLY_HTTP)
        return await super().connect(req, traces, timeout)

    async def _resolve_host(
        self, host: str, port: int, traces: Sequence[Trace] | None = None
    ) -> list[ResolveResult]:
        """aiohttp dials only what this returns. A resolver would not be shown IP literals."""
        found = await super()._resolve_host(host, port, traces)
        rules = {each["host"]: broken_rule(each["host"], self._public_only) for each in found}
        allowed = [each for each in found if not rules[each["host"]]]
        for address, rule in rules.items():
            if rule and not allowed:
                raise EgressRefusedError(host if host == address else f"{host} ({address})", rule)
        return allowed

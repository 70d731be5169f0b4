"""The rule for where an outbound call may go, and the connector that holds every call to it."""

import asyncio
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.request import getproxies_environment

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from tenuto.clients.proxies import Proxies, is_loopback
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
_LOOK_UP_SECONDS = 2  # behind a proxy, DNS lookups of outside names may hang
_PROXY_REFUSALS = (401, 403, 407)

_dialling_proxy = ContextVar("dialling_proxy", default=False)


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
        return True  # judge by the embedded IPv4 address
    return ip.is_global and ip in _GLOBAL_UNICAST


class _EveryScheme(frozenset[str]):
    def __contains__(self, scheme: object) -> bool:
        return True


class GuardedConnector(aiohttp.TCPConnector):
    """Each hop of a request comes through here, whatever options the request was given."""

    allowed_protocol_schema_set = _EveryScheme()  # aiohttp's own error would look transient

    def __init__(self, public_only: bool, limit: int) -> None:
        super().__init__(limit=limit)
        self._public_only = public_only
        self._proxies = Proxies(getproxies_environment())

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        if req.url.scheme not in ("http", "https"):
            raise EgressRefusedError(f"{req.url.scheme}://{req.url.host}", ONLY_HTTP)
        try:
            proxy = self._proxies.for_url(req.url)
        except ValueError as error:
            raise EgressRefusedError(req.host, str(error)) from None
        if proxy and await self._needs_proxy(req):
            # aiohttp sends this as Proxy-Authorization. Left in the URL, errors would quote it.
            login = {}
            if proxy.user or proxy.password:
                basic = aiohttp.encode_basic_auth(proxy.user or "", proxy.password or "")
                login["Authorization"] = basic
            req.update_proxy(proxy.origin(), None, login)
        return await super().connect(req, traces, timeout)

    async def _needs_proxy(self, req: aiohttp.ClientRequest) -> bool:
        """A proxy may pick any of a name's addresses, so each one that we find must be allowed."""
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                found = await super()._resolve_host(req.host, req.port or 0)
        except OSError as error:
            if not self._public_only:
                return True
            why = "--public-egress-only needs the name to resolve here, even with a proxy"
            raise aiohttp.ClientConnectorDNSError(req.connection_key, OSError(0, why)) from error
        addresses = [each["host"] for each in found]
        if all(map(is_loopback, addresses)):
            return False
        for address in addresses:
            if rule := broken_rule(address, self._public_only):
                raise EgressRefusedError(_named(req.host, address), rule)
        return True

    async def _create_proxy_connection(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> tuple[asyncio.BaseTransport, ResponseHandler]:
        """The operator named the proxy, so it may be private, but only when used as a proxy."""
        token = _dialling_proxy.set(True)
        try:
            return await super()._create_proxy_connection(req, traces, timeout)
        except aiohttp.ClientHttpProxyError as error:  # no tunnel, so nothing was sent
            why = f"the proxy answered {error.status}"
            if error.status in _PROXY_REFUSALS:
                raise EgressRefusedError(req.host, why) from None
            raise aiohttp.ClientProxyConnectionError(req.connection_key, OSError(0, why)) from None
        finally:
            _dialling_proxy.reset(token)

    async def _resolve_host(
        self, host: str, port: int, traces: Sequence[Trace] | None = None
    ) -> list[ResolveResult]:
        """aiohttp dials only what this returns. A resolver would not be shown IP literals."""
        found = await super()._resolve_host(host, port, traces)
        public_only = self._public_only and not _dialling_proxy.get()
        rules = {each["host"]: broken_rule(each["host"], public_only) for each in found}
        allowed = [each for each in found if not rules[each["host"]]]
        for address, rule in rules.items():
            if rule and not allowed:
                raise EgressRefusedError(_named(host, address), rule)
        return allowed


def _named(host: str, address: str) -> str:
    return host if host == address else f"{host} ({address})"

"""Which proxy, if any, the environment names for a URL.

aiohttp's `trust_env` will not do. It sends loopback to the proxy, knows no ranges in NO_PROXY,
and would add the logins in ~/.netrc to any workflow's calls.
"""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL


class Proxies:
    def __init__(self, settings: Mapping[str, str]) -> None:
        """`settings` is keyed by "http", "https", "all" and "no", as urllib reads the variables."""
        self._settings = settings
        self._exempt = settings.get("no", "").lower().replace(",", " ").split()

    def for_url(self, url: URL) -> URL | None:
        """Raises ValueError if the proxy that applies cannot be used."""
        kind = url.scheme if url.scheme in self._settings else "all"
        if not (setting := self._settings.get(kind)):
            return None
        host = (url.raw_host or "").rstrip(".")
        if is_loopback(host) or any(_covers(entry, host, url.port) for entry in self._exempt):
            return None
        with suppress(ValueError):  # its text may quote the password
            proxy = URL(setting if "://" in setting else f"http://{setting}")
            if proxy.scheme in ("http", "https") and proxy.host:
                return proxy
        raise ValueError(f"{kind.upper()}_PROXY must be the URL of an http or https proxy")


def is_loopback(host: str) -> bool:
    try:
        ip = ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_loopback or ip.is_unspecified


def _covers(entry: str, host: str, port: int | None) -> bool:
    """An entry is `*`, an address, a range, or a name with its subdomains. It may have a port."""
    if entry == "*":
        return True
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only_port = entry.rpartition(":")
        if only_port != str(port):
            return False
    try:
        ip = ip_address(host)
    except ValueError:
        return f".{host}".endswith("." + entry.strip("*."))
    try:
        return ip in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False

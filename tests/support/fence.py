"""Keeps this process from calling anything but a test's own servers, whatever an input names."""

import socket

from yarl import URL

from tenuto.clients.guard import EgressRefusedError, GuardedConnector

RULE = "it is not one of this test's servers"


class Fence:
    """It stands before Tenuto's connector, and again before the sockets that libraries open."""

    def __init__(self, monkeypatch):
        self._allowed = set()
        resolve = GuardedConnector._resolve_host
        look_up = socket.getaddrinfo

        async def fenced_resolve(connector, host, port, traces=None):
            if (host, port) not in self._allowed:
                raise EgressRefusedError(host, RULE)
            return await resolve(connector, host, port, traces)

        def fenced_look_up(host, *rest, **options):
            if host != "127.0.0.1":
                raise socket.gaierror(socket.EAI_NONAME, RULE)
            return look_up(host, *rest, **options)

        monkeypatch.setattr(GuardedConnector, "_resolve_host", fenced_resolve)
        monkeypatch.setattr(socket, "getaddrinfo", fenced_look_up)
        for name in ("connect", "connect_ex"):
            monkeypatch.setattr(socket.socket, name, self._fenced(getattr(socket.socket, name)))

    def allow(self, url):
        self._allowed.add(("127.0.0.1", URL(url).port))

    def _fenced(self, connect):
        def fenced_connect(sock, address):
            if address not in self._allowed:
                raise ConnectionRefusedError(RULE)
            return connect(sock, address)

        return fenced_connect

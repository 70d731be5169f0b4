"""What the operator chooses for one node."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tenuto.clients.jsonrpc import http_url
from tenuto.model.errors import InvalidError, located
from tenuto.model.handlers import Handler
from tenuto.model.limits import DRAIN_SECONDS


@dataclass(frozen=True, kw_only=True)
class Settings:
    agents: bool = True
    a2a: bool = False  # serve agents, and workflows that opt in, to A2A callers
    mcp: bool = False  # the same, as tools for MCP callers
    no_auth: bool = False  # with no keys, serve on any address and under any name
    log_runs: bool = False  # a line for each run that ends
    public_egress_only: bool = False
    otlp_endpoint: str = ""  # the collector that traces go to; without one they are off
    drain_seconds: float = DRAIN_SECONDS  # how long a stop waits for calls in flight
    retain: str = ""  # how long finished runs are kept, such as "30d"; empty is for ever
    retain_conversations: str = ""
    remote_tasks: Collection[str] = ()  # types that are left to workers
    functions: Mapping[str, Handler] = field(default_factory=dict)
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)

    @property
    def public_url(self) -> str:
        """Where people and other agents reach this server, if the operator has said."""
        if self.environ.get("TENUTO_A2A_PUBLIC_URL"):
            raise InvalidError("Rename TENUTO_A2A_PUBLIC_URL to TENUTO_PUBLIC_URL")
        return self.url_in("TENUTO_PUBLIC_URL").rstrip("/")

    def url_in(self, variable: str) -> str:
        """The address that this environment variable holds, if it is set."""
        if url := self.environ.get(variable, ""):
            with located(variable):
                http_url(url)
        return url

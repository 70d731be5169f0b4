"""What several commands share: options and garbage collector settings."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

WORKERS_HELP = "A module, or a .py file, of agents and @tenuto.worker functions. May be repeated."
Server = Annotated[
    str, Option(envvar="CONDUCTOR_SERVER_URL", metavar="URL", help="The server; ends in /api.")
]
LOCAL_SERVER = "http://127.0.0.1:8080/api"
PublicEgressOnly = Annotated[
    bool,
    Option(
        "--public-egress-only",
        envvar="TENUTO_PUBLIC_EGRESS_ONLY",
        help="Refuse calls from workflows and agents to private addresses.",
    ),
]
McpConfig = Annotated[
    Path | None,
    Option(envvar="TENUTO_MCP_CONFIG", metavar="FILE", help="MCP servers, in `mcpServers` JSON."),
]
Drain = Annotated[
    int,
    Option(
        envvar="TENUTO_DRAIN",
        min=0,
        metavar="SECONDS",
        help="How long a stop waits for calls in flight. A second signal stops at once.",
    ),
]
LabelPairs = Annotated[
    list[str] | None, Option("--label", metavar="NAME=VALUE", help="A label. May be repeated.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]


_ALLOCATIONS_PER_COLLECTION = 50_000


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Exempt imported objects from garbage collection, and collect rarely: we make few cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        gc.enable()

"""Restate's server, with one partition and its default log, which flushes each write.

It looks for a newer release even with telemetry off, so it runs only where loopback is the
whole network.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bench.peers.protocol import Server, Stage
from bench.rig import expect, until_listening
from tests.support.environments import node_modules
from tests.support.servers import clean_environment, free_port

_FLAGS = [
    "--no-logo",
    "--log-filter=error",
    "--listen-mode=tcp",
    "--advertised-host=127.0.0.1",
    "--default-num-partitions=1",  # its default of 24 is meant for more cores
]


def program() -> Path:
    packages = node_modules("restate-server", Path(__file__).parent / "pins")
    return next(packages.glob("@restatedev/*/bin/restate-server"))


def has_network() -> bool:
    """Whether any route leads past loopback."""
    ipv4 = Path("/proc/net/route").read_text().splitlines()[1:]
    ipv6 = [line for f in Path("/proc/net").glob("ipv6_route") for line in f.open()]
    return any("lo" not in route.split() for route in ipv4 + ipv6)


def restart_without_network() -> None:
    """Replace this process with the same command, in a network namespace of its own."""
    # Root stays itself, since PostgreSQL must then be started as another user.
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    script = 'ip link set lo up && exec "$@"'
    os.execvp("unshare", ["unshare", "--net", *user, "sh", "-c", script, "sh", *sys.orig_argv])


@asynccontextmanager
async def serve(stage: Stage) -> AsyncIterator[Server]:
    """Its `url` holds two, with a space between: the ingress and the admin API."""
    expect("A network that Restate could reach", has_network(), False)
    ingress, admin = free_port(), free_port()
    process = await asyncio.create_subprocess_exec(
        *(program(), *_FLAGS, f"--base-dir={stage.folder}/restate"),
        f"--bind-address=127.0.0.1:{free_port()}",
        env=clean_environment(
            HOME=stage.folder,
            RESTATE_DISABLE_TELEMETRY="true",
            RESTATE_INGRESS__BIND_ADDRESS=f"127.0.0.1:{ingress}",
            RESTATE_ADMIN__BIND_ADDRESS=f"127.0.0.1:{admin}",
        ),
        cwd=stage.folder,
        stdout=asyncio.subprocess.DEVNULL,
    )
    try:
        for port in (ingress, admin):
            await until_listening("Restate", process, port)
        yield Server(f"http://127.0.0.1:{ingress} http://127.0.0.1:{admin}", process.pid)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

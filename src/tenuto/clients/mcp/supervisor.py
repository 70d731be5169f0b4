"""Runs a stdio server, and ends it and its children when it exits or Tenuto is killed.

A script, which leads its own process group. Its arguments are Tenuto's pid, the longest line,
the names of the server's variables joined by `=`, and the command.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO


def _relay(source: IO[bytes], longest: int) -> None:
    while line := source.readline(longest):
        if len(line) == longest:
            print(f"An MCP server wrote a line of over {longest} bytes", file=sys.stderr)
            os.killpg(0, signal.SIGKILL)
        # Many servers print a banner among their messages.
        target = sys.stdout.buffer if line.lstrip().startswith(b"{") else sys.stderr.buffer
        with suppress(OSError):
            target.write(line)
            target.flush()


def _supervise(parent: str, longest: str, names: str, *command: str) -> None:
    env = {name: os.environ[name] for name in names.split("=") if name}  # Python adds its own
    server = subprocess.Popen(command, stdout=subprocess.PIPE, env=env)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    relay = threading.Thread(target=_relay, args=(server.stdout, int(longest)), daemon=True)
    relay.start()
    threading.Thread(target=_watch, args=(int(parent),), daemon=True).start()
    server.wait()
    relay.join(0.5)
    os.killpg(0, signal.SIGKILL)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGTERM)
    time.sleep(2)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _supervise(*sys.argv[1:])

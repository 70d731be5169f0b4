"""Setting up a process that makes calls: its stop signals and its limit on open files."""

import asyncio
import resource
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def on_stop_signals(callback: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, callback)


def run_interruptibly(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but each signal cancels `work` once, and SIGTERM counts as Ctrl-C."""

    async def main() -> T:
        working = asyncio.create_task(work)
        on_stop_signals(working.cancel)
        return await working

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


_MOST_OPEN_FILES = 1 << 20


def allow_many_connections() -> None:
    """Each model call, long poll and stream holds a socket, and the usual limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):  # a system may allow less than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))

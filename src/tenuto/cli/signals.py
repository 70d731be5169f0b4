"""SIGTERM and SIGINT, for commands that make calls. The first drains, and the second stops."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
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

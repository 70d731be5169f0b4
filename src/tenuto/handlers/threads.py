"""Where users' code runs: off the host's event loop, on threads that never delay its exit."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from threading import Lock, Thread
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class _ThreadPerCall(ThreadPoolExecutor):
    """A real pool would queue calls behind slow ones, and wait for them all at exit."""

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        call = partial(_fulfil, future, partial(function, *args, **kwargs))
        Thread(target=call, name="tenuto-function", daemon=True).start()
        return future


def _fulfil(future: Future[T], function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


_threads = _ThreadPerCall()
_starting_loop = Lock()


async def on_own_thread(function: Callable[[], T]) -> T:
    """A thread cannot be stopped: if the caller is cancelled, the result is dropped."""
    return await asyncio.wrap_future(_threads.submit(copy_context().run, function))


async def on_side_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """All coroutines share one loop, so that they can share clients. Cancellation is passed on."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, side_loop()))


async def call_on_side_loop(function: Callable[[], T]) -> T:
    """The function runs outside any task, so it may run tasks of its own."""
    future: Future[T] = Future()
    side_loop().call_soon_threadsafe(_fulfil, future, function)
    return await asyncio.wrap_future(future)


def side_loop() -> asyncio.AbstractEventLoop:
    with _starting_loop:
        return _side_loop()


@cache
def _side_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_threads)  # for a function that uses asyncio.to_thread

    def run() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # asyncio lets these out of any task
                loop.run_forever()

    Thread(target=run, name="tenuto-async-functions", daemon=True).start()
    return loop

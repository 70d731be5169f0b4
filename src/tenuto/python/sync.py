"""The client for scripts and notebooks. Its loop has a thread, so runs go on between calls."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from threading import Thread
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from tenuto.loader import Workers
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError
from tenuto.model.limits import DRAIN_SECONDS
from tenuto.python import events
from tenuto.python.agent import Agent
from tenuto.python.client import Tenuto
from tenuto.python.flows.workflow import Workflow
from tenuto.python.pauses import Pause, PauseDetails
from tenuto.python.runs import Output_co, Run

P = ParamSpec("P")
T = TypeVar("T")


class _Loop:
    def __init__(self) -> None:
        ready: Future[asyncio.AbstractEventLoop] = Future()
        self._stopping = asyncio.Event()
        self.closed = False

        async def live() -> None:
            ready.set_result(asyncio.get_running_loop())
            await self._stopping.wait()

        self._thread = Thread(target=lambda: asyncio.run(live()), name="tenuto", daemon=True)
        self._thread.start()
        self._loop = ready.result()

    def call(self, function: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
        if self.closed:
            raise ConflictError("This SyncTenuto is closed")

        async def called() -> T:
            return await function(*args, **kwargs)

        future = asyncio.run_coroutine_threadsafe(called(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, the wait ends and the run goes on

    def close(self) -> None:
        self.closed = True
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Any, P], T]:
    @wraps(method)
    def blocking(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        loop: _Loop = self._loop
        return loop.call(method, self._inner, *args, **kwargs)

    return blocking


class SyncPause(PauseDetails):
    """`Pause`, with nothing to await."""

    def __init__(self, loop: _Loop, inner: Pause) -> None:
        super().__init__(*(getattr(inner, field.name) for field in fields(inner)))
        self._loop, self._inner = loop, inner

    approve = _blocking(Pause.approve)
    reject = _blocking(Pause.reject)
    answer = _blocking(Pause.answer)
    decide = _blocking(Pause.decide)


@dataclass(frozen=True)
class SyncPaused:
    """`Paused`, with a `SyncPause`."""

    run_id: str
    pause: SyncPause


class SyncRun(Generic[Output_co]):
    """`Run`, with nothing to await."""

    def __init__(self, loop: _Loop, inner: Run[Output_co]) -> None:
        self.id = inner.id
        self._loop, self._inner = loop, inner

    def __repr__(self) -> str:
        return f"SyncRun({self.id!r})"

    def result(self) -> Output_co:
        return self._loop.call(self._inner.result)

    def next_pause(self) -> SyncPause | None:
        pause = self._loop.call(self._inner.next_pause)
        return SyncPause(self._loop, pause) if pause else None

    def events(self) -> Iterator[events.Progress | SyncPaused]:
        """A stream that is left unfinished is closed by its loop, as any async generator is."""
        stream = self._inner.events()
        while event := self._loop.call(lambda: anext(stream, None)):
            if isinstance(event, events.Paused):
                yield SyncPaused(event.run_id, SyncPause(self._loop, event.pause))
            else:
                yield event

    def fork(self, at: str, **changes: Any) -> "SyncRun[Output_co]":
        return SyncRun(self._loop, self._loop.call(self._inner.fork, at, **changes))

    status = _blocking(Run.status)
    cancel = _blocking(Run.cancel)
    send = _blocking(Run.send)
    retry = _blocking(Run.retry)
    usage = _blocking(Run.usage)
    model_requests = _blocking(Run.model_requests)


class SyncTenuto:
    """`Tenuto`, with nothing to await. It is open until `close`, or the end of its `with`."""

    def __init__(
        self,
        db: str | Path | None = None,
        workers: Workers = (),
        *,
        agents: Iterable[Agent[Any]] = (),
        workflows: Iterable[Workflow[..., Any]] = (),
        port: int | None = None,
        public_egress_only: bool = False,
        drain: float = DRAIN_SECONDS,
    ) -> None:
        self._inner = Tenuto(
            db,
            workers,
            agents=agents,
            workflows=workflows,
            port=port,
            public_egress_only=public_egress_only,
            drain=drain,
        )
        self._loop = _Loop()
        try:
            self._loop.call(self._inner.__aenter__)
        except BaseException:
            self._loop.close()
            raise
        self.url = self._inner.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop.closed:
            try:
                self._loop.call(self._inner.__aexit__)
            finally:
                self._loop.close()

    @overload
    def start(
        self,
        workflow: Workflow[..., T],
        /,
        *arguments: Any,
        idempotency_key: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> SyncRun[T]: ...
    @overload
    def start(
        self,
        workflow: Agent[T],
        /,
        input: str,
        *,
        session: str = "",
        state: Mapping[str, Any] | None = None,
        media: Sequence[str] = (),
        idempotency_key: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> SyncRun[T]: ...
    @overload
    def start(
        self,
        workflow: Json | str,
        input: Json | None = None,
        *,
        idempotency_key: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> str: ...
    def start(self, workflow: Any, *arguments: Any, **options: Any) -> Any:
        started = self._loop.call(lambda: self._inner.start(workflow, *arguments, **options))
        return SyncRun(self._loop, started) if isinstance(started, Run) else started

    @overload
    def run(
        self,
        workflow: Workflow[..., T],
        /,
        *arguments: Any,
        idempotency_key: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> T: ...
    @overload
    def run(
        self,
        workflow: Agent[T],
        /,
        input: str,
        *,
        session: str = "",
        state: Mapping[str, Any] | None = None,
        media: Sequence[str] = (),
        idempotency_key: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> T: ...
    @overload
    def run(
        self,
        workflow: Json | str,
        input: Json | None = None,
        *,
        idempotency_key: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Json: ...
    def run(self, workflow: Any, *arguments: Any, **options: Any) -> Any:
        return self._loop.call(lambda: self._inner.run(workflow, *arguments, **options))

    def attach(self, agent: Agent[T] | Workflow[..., T], id: str) -> SyncRun[T]:
        return SyncRun(self._loop, self._loop.call(lambda: self._inner.attach(agent, id)))

    def inbox(
        self,
        run_id: str = "",
        *,
        start: int = 0,
        size: int = 100,
        labels: Mapping[str, str] | None = None,
    ) -> list[SyncPause]:
        pauses = self._loop.call(self._inner.inbox, run_id, start=start, size=size, labels=labels)
        return [SyncPause(self._loop, pause) for pause in pauses]

    def pause(self, id: str) -> SyncPause:
        return SyncPause(self._loop, self._loop.call(self._inner.pause, id))

    deploy = _blocking(Tenuto.deploy)
    register = _blocking(Tenuto.register)
    wait = _blocking(Tenuto.wait)
    get = _blocking(Tenuto.get)
    answer = _blocking(Tenuto.answer)
    terminate = _blocking(Tenuto.terminate)
    usage = _blocking(Tenuto.usage)
    usage_totals = _blocking(Tenuto.usage_totals)
    set_label_budget = _blocking(Tenuto.set_label_budget)
    search = _blocking(Tenuto.search)
    conversations = _blocking(Tenuto.conversations)
    conversation = _blocking(Tenuto.conversation)
    evaluate = _blocking(Tenuto.evaluate)
    forget = _blocking(Tenuto.forget)

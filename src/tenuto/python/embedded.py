"""A node inside the user's process, whose functions are its handlers."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tenuto import app
from tenuto.clients.rest import Rest
from tenuto.handlers.functions import Function
from tenuto.model.causes import CauseKind
from tenuto.python.connection import Connection
from tenuto.python.errors import UnservedTaskError

_MOVING = {CauseKind.WORKING, CauseKind.QUEUED, CauseKind.BACKOFF, CauseKind.TIMER}


class Embedded(Connection):
    patience = 0

    def __init__(self, rest: Rest, node: app.App, port: int | None) -> None:
        super().__init__(rest)
        self.node = node
        self.port = port

    async def serve(self, functions: Mapping[str, Function]) -> None:
        await self.node.serve(functions)

    async def define(self, task_names: Iterable[str]) -> None:
        """A dead node's claims are released already."""

    async def check_served(self, run_id: str) -> None:
        self.check_open()
        if not self.node.engine.node.is_alone:  # another node may have the function
            return
        causes = (await self.node.services.why(run_id)).causes
        if any(cause.kind in _MOVING for cause in causes):  # that branch may yet end the run
            return
        for cause in causes:
            if cause.kind is CauseKind.NO_WORKER and not cause.times_out:
                queue = cause.details["queue"]
                # A worker that has come to the port before may only be busy.
                if self.port is None or not await self.node.services.queues.poll_data(queue):
                    raise UnservedTaskError(
                        run_id,
                        f"no function serves the task '{queue}'. "
                        "Give Tenuto its function in `workers`, or its agent in `agents`",
                    )


@asynccontextmanager
async def embedded(
    db: str | Path | None, settings: app.Settings, port: int | None
) -> AsyncIterator[Embedded]:
    async with AsyncExitStack() as stack:
        if db is None:
            db = Path(stack.enter_context(TemporaryDirectory(prefix="tenuto-")), "tenuto.db")
        node = await stack.enter_async_context(app.running(await app.open_store(db), settings))
        session = await stack.enter_async_context(app.private_session(node))
        if port is not None:
            port = await stack.enter_async_context(app.listening(node, "127.0.0.1", port))
        connection = Embedded(Rest(session, "http://embedded.invalid/api"), node, port)
        try:
            yield connection
        finally:
            try:
                await node.drain()
            finally:
                connection.closed = True

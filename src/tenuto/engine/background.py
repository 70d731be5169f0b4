"""Coroutines that nobody awaits. Each is referenced until it ends, and its failure is logged."""

import asyncio
import logging
from collections.abc import Coroutine
from contextvars import copy_context
from typing import Any

from tenuto.model.scopes import UNSCOPED, Scope, current_scope

log = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[object]] = set()

    def __len__(self) -> int:
        return len(self._tasks)

    def spawn(
        self, work: Coroutine[Any, Any, object], scope: Scope = UNSCOPED
    ) -> asyncio.Task[object]:
        """The work may serve any run, so it does not take on the scope of whoever set it off."""
        context = copy_context()
        if scope or current_scope.get():
            context.run(current_scope.set, scope)
        task = asyncio.create_task(work, context=context)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def close(self, grace_seconds: float = 0) -> None:
        """Give what is running some time to end, then cancel it."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + grace_seconds
        while self._tasks and loop.time() < deadline:
            await asyncio.wait(self._tasks, timeout=deadline - loop.time())
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _reap(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("Background work failed", exc_info=task.exception())

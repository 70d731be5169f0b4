"""The overall deadline of an outside call. Nothing that the other side sends can extend it."""

import asyncio
from collections.abc import Awaitable

from tenuto.model.tasks import Task, TaskResult, TaskStatus

CALL_SECONDS = 600
MODEL_CALL_SECONDS = 3600


async def within_deadline(
    task: Task, call: Awaitable[TaskResult], default_seconds: int = CALL_SECONDS
) -> TaskResult:
    """The call's result, unless it outlasts `responseTimeoutSeconds`, or else the default."""
    seconds = task.response_timeout_seconds or default_seconds
    try:
        async with asyncio.timeout(seconds):
            return await call
    except TimeoutError:
        reason = f"Timed out after {seconds} s (responseTimeoutSeconds)"
        return task.result(TaskStatus.TIMED_OUT, reason=reason)

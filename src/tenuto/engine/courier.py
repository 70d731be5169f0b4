"""Commands that have no caller to report to, and so must get through: results, timers, releases."""

import asyncio
import logging
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from tenuto.engine.mailboxes import Mailboxes
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.rules.step import abandon
from tenuto.rules.tasks.run import Run

T = TypeVar("T")
log = logging.getLogger(__name__)

MOST_FAULTS = 3


def backoff_seconds(attempt: int, longest: float) -> float:
    return min(0.05 * (1 << min(attempt, 20)), longest)


async def deliver(mailboxes: Mailboxes, execution_id: str, command: Callable[[Run], T]) -> T | None:
    """Apply a command that bears repeating. None if it broke the run, which then fails."""
    for attempt in range(MOST_FAULTS):
        try:
            return await _outlast_outage(mailboxes, execution_id, command)
        except NotFoundError:
            return None
        except Exception as error:
            log.exception("A step of %s failed", execution_id)
            reason = f"The run could not go on: {type(error).__name__}: {error}"
        await asyncio.sleep(backoff_seconds(attempt, 1))
    await _outlast_outage(mailboxes, execution_id, lambda run: abandon(run, reason))
    return None


async def _outlast_outage(
    mailboxes: Mailboxes, execution_id: str, command: Callable[[Run], T]
) -> T:
    """A result is kept in memory meanwhile: it is the write that is tried again, not the call."""
    attempts = count()
    while True:
        try:
            return await mailboxes.apply(execution_id, command)
        except UnavailableError as error:
            if (attempt := next(attempts)) == 0:
                log.warning("A step of %s must wait: %s", execution_id, error)
        await asyncio.sleep(backoff_seconds(attempt, 2))

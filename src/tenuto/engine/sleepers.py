"""The two sides of a task's sleep that span runs. `rules/tasks/sleep.py` has the reasoning."""

import asyncio
from contextlib import suppress
from functools import partial

from tenuto.engine.courier import deliver
from tenuto.engine.mailboxes import Mailboxes
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.model.records import Waiter
from tenuto.rules.tasks import sleep


async def enlist(mailboxes: Mailboxes, watched_id: str, sleeper: Waiter) -> bool:
    """Whether the run is at rest, and has promised to wake the sleeper."""
    with suppress(NotFoundError, UnavailableError):
        if await mailboxes.read(sleeper.run_id, partial(sleep.may_sleep, sleeper=sleeper)):
            return await mailboxes.apply(watched_id, partial(sleep.enlist, sleeper=sleeper))
    return False


async def wake(mailboxes: Mailboxes, watched_id: str, owed: list[Waiter]) -> None:
    if owed:
        await asyncio.gather(
            *(deliver(mailboxes, each.run_id, partial(sleep.wake, sleeper=each)) for each in owed)
        )
        await deliver(mailboxes, watched_id, partial(sleep.note_woken, woken=owed))

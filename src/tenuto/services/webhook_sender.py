"""Sending each new pause to the operator's webhook.

The pause's own row says that its webhook is due, so no crash can lose one. If a node dies during
an attempt, another takes over once that attempt would have timed out.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import quote

from tenuto.engine.engine import Engine
from tenuto.engine.notifications import DRAINING, PAUSES
from tenuto.model.codec import encode, iso_time
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.model.limits import WEBHOOK_SECONDS
from tenuto.rules.tasks.run import Run
from tenuto.services.inbox import note_shown, pause_view
from tenuto.store import pauses
from tenuto.store.pauses import Announcement

log = logging.getLogger(__name__)

Post = Callable[[str, bytes], Awaitable[str | None]]  # given an id and a body, says what went wrong

_HELD_MS = (WEBHOOK_SECONDS + 2) * 1000
_LONGEST_DELAY_SECONDS = 600
_AT_ONCE = 32


class WebhookSender:
    def __init__(self, engine: Engine, post: Post, public_url: str) -> None:
        self._engine = engine
        self._store = engine.store
        self._post = post
        self._public_url = public_url

    async def run(self) -> None:
        """Returns when the node drains, once the attempts under way have ended."""
        await self._engine.run_due_work(self._send_due, PAUSES, DRAINING)

    async def _send_due(self, horizon: int) -> int:
        """Returns when to look again."""
        pending, now = await pauses.earliest(self._store, _AT_ONCE), self._store.now()
        attempts = [self._attempt(each) for each in pending if each.due <= now]
        for outcome in await asyncio.gather(*attempts, return_exceptions=True):
            if outcome is None:
                horizon = now
            elif not isinstance(outcome, UnavailableError | NotFoundError):
                log.error("A pause could not be announced", exc_info=outcome)
        return min([horizon, *(each.due for each in pending if each.due > now)])

    async def _attempt(self, pending: Announcement) -> None:
        store = self._store
        if not await pauses.claim(store, pending, store.now() + _HELD_MS):
            return
        body = await self._engine.read(
            pending.execution_id, partial(_message, self._public_url, pending.pause_id)
        )
        if body is None:
            return
        await note_shown(self._engine, pending.execution_id, [pending.pause_id])
        if problem := await self._post(pending.pause_id, body):
            seconds = min(2**pending.attempts, _LONGEST_DELAY_SECONDS)
            log.warning(
                "The webhook did not take pause %s: %s. Trying again in %d s",
                *(pending.pause_id, problem, seconds),
            )
            await pauses.postpone(store, pending, store.now() + seconds * 1000)
        else:
            await pauses.settle(store, pending)


def _message(public_url: str, pause_id: str, run: Run) -> bytes | None:
    """None if the pause has closed meanwhile."""
    pause = run.open_pauses.get(pause_id)
    if pause is None:
        return None
    data = pause_view(run.execution, run.tasks[pause.task], pause)
    message = {"type": "pause.opened", "timestamp": iso_time(pause.opened), "data": data}
    link = {"url": f"{public_url}/inbox/{quote(pause_id, safe='')}"} if public_url else {}
    return encode(message | link)

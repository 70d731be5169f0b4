"""This node among the others: its lease, dead nodes' claims, and live nodes' notifications.

On SQLite there are no others, and the only dead node is the last boot.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tenuto.engine.background import Background
from tenuto.engine.catalog import Catalog
from tenuto.engine.effects import Effects
from tenuto.engine.live_text import LiveText
from tenuto.engine.mailboxes import Mailboxes
from tenuto.engine.node import Node
from tenuto.engine.notifications import Notifications, parse_topic, queue_polled, run_changed
from tenuto.engine.retrying import apply_with_retry
from tenuto.model.errors import UnavailableError
from tenuto.rules.advance import advance
from tenuto.rules.tasks.claims import release_node
from tenuto.store.protocol import LEASE_SECONDS, Peers, Store

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0
_AUDIT_SECONDS = 5.0
_JOINED = "joined"


@dataclass(eq=False)
class Cluster:
    _store: Store
    _node: Node
    _catalog: Catalog
    _mailboxes: Mailboxes
    _effects: Effects
    _notifications: Notifications
    _live_text: LiveText

    def __post_init__(self) -> None:
        self._periodic = Background()
        self._jobs = Background()
        self._releasing: set[tuple[str, str]] = set()
        self._unsent: dict[str, None] = {}  # in order, for the pieces of a text
        self._sending = False
        self._renewed = time.monotonic()
        self._may_release_from = 0.0

    async def join(self) -> None:
        if peers := self._store.peers:
            peers.listen(self._receive)
            self._notifications.relay = partial(self._relay, peers)
            await self._renew(peers)  # before the first claim, which would look orphaned
            self._relay(peers, [_JOINED])
            self._every(_BEAT_SECONDS, partial(self._renew, peers))
            self._every(_BEAT_SECONDS, self._release_orphans)
            self._every(_BEAT_SECONDS, self._catalog.catch_up)
            self._every(_AUDIT_SECONDS, partial(self._audit, peers))
        await self._release_orphans()

    async def leave(self) -> None:
        await self._periodic.close()
        await self._jobs.close()
        if self._store.peers:
            with suppress(UnavailableError):  # then the lease runs out by itself
                await self._store.peers.leave(self._node.node)

    def _every(self, seconds: float, job: Callable[[], Awaitable[None]]) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await job()
                except UnavailableError as error:
                    self._mailboxes.outage.note_failure(error)
                except Exception:
                    log.exception("A background job of this node failed")

        self._periodic.spawn(repeat())

    async def _renew(self, peers: Peers) -> None:
        self._node.live_nodes = await peers.renew(self._node.node)
        self._mailboxes.outage.note_write()
        now = time.monotonic()
        if now - self._renewed > LEASE_SECONDS / 2:
            # Whatever cut this node off may have cut off the others, who get time to come back.
            self._may_release_from = now + LEASE_SECONDS / 2
        self._renewed = now

    async def _release_orphans(self) -> None:
        orphans = await self._store.orphaned_claims(self._node.node)
        if self._store.peers and not (
            self._may_release_from <= time.monotonic() <= self._renewed + LEASE_SECONDS / 2
        ):
            return
        for orphan in orphans:
            if orphan not in self._releasing and self._node.is_first_for(orphan[0]):
                self._releasing.add(orphan)
                self._jobs.spawn(self._release(*orphan))

    async def _release(self, execution_id: str, dead_node: str) -> None:
        try:
            await apply_with_retry(
                self._mailboxes, execution_id, partial(release_node, node=dead_node)
            )
        finally:
            self._releasing.discard((execution_id, dead_node))

    async def _audit(self, peers: Peers) -> None:
        """Match effects to claims, where no notification or reply said that those had changed."""
        # A commit may land after its connection was lost, and after the reload that followed.
        for execution_id in await peers.claimed_by(self._node.node):
            if not self._effects.works_on(execution_id):
                self._refresh(execution_id)
        if working := list(self._effects.executions()):
            stored = await peers.revisions(working)
            for execution_id in working:
                if not self._mailboxes.holds(execution_id, stored.get(execution_id, 0)):
                    self._refresh(execution_id)

    def _refresh(self, execution_id: str) -> None:
        """Reload the run if its cached copy is stale, which also matches its effects to it."""
        self._jobs.spawn(apply_with_retry(self._mailboxes, execution_id, advance))

    def _receive(self, topics: list[str]) -> None:
        if self._notifications.closing:
            return
        self._notifications.send(topics)
        for topic in topics:
            _, subject = parse_topic(topic)
            if topic == run_changed(subject) and self._effects.works_on(subject):
                self._refresh(subject)
            elif topic == queue_polled(subject):
                self._node.note_poll(subject)
            elif topic == _JOINED and self._store.peers:
                self._jobs.spawn(self._renew(self._store.peers))
            else:
                self._live_text.hear(topic)

    def _relay(self, peers: Peers, topics: Iterable[str]) -> None:
        if not self._node.is_alone:
            self._unsent |= dict.fromkeys(topics)
            if not self._sending:
                self._sending = True
                self._jobs.spawn(self._send(peers))

    async def _send(self, peers: Peers) -> None:
        try:
            while self._unsent:
                topics, self._unsent = self._unsent, {}
                with suppress(UnavailableError):
                    await peers.tell(topics)
        finally:
            self._sending = False

"""What nodes learn of each other through PostgreSQL: leases, the time, revisions and hints."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from tenuto.store.postgres.lease import LeaseKeeper
from tenuto.store.postgres.pool import Connection, Pool
from tenuto.store.protocol import LEASE_SECONDS, THE_CATALOG, QueuedTask

_CHANNEL = "tenuto"
_PAYLOAD_BYTES = 7900  # NOTIFY takes fewer than 8000
_RESERVED_MS = 1000

_CLOCK = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint"
_RENEW = f"""
    WITH renewed AS (
        INSERT INTO nodes VALUES ($1, now() + interval '{LEASE_SECONDS} s')
        ON CONFLICT (id) DO UPDATE SET expires = excluded.expires
    )
    SELECT id FROM nodes WHERE expires > now() AND id != $1"""
_LEAVE = "DELETE FROM nodes WHERE id = $1 OR expires < now() - interval '1 hour'"
_REVISIONS = f"""
    SELECT id, revision FROM executions WHERE id = ANY($1)
    UNION ALL SELECT '{THE_CATALOG}', revision FROM catalog_revision"""
_CLAIMED_BY = """
    SELECT (SELECT id FROM executions WHERE number = execution) FROM claims WHERE node = $1"""
_RESERVE = f"""
    WITH head AS MATERIALIZED (
        SELECT execution, seq FROM queued
        WHERE queue = $1 AND (taken_until < $4 OR taken_by = $3)
        ORDER BY priority DESC, since LIMIT $2 FOR UPDATE SKIP LOCKED
    ), taken AS (
        UPDATE queued q SET taken_by = $3, taken_until = $4 + {_RESERVED_MS} FROM head
        WHERE (q.execution, q.seq) = (head.execution, head.seq) RETURNING q.*
    )
    SELECT (SELECT id FROM executions WHERE number = execution), seq FROM taken
    ORDER BY priority DESC, since"""
_NOTIFY = f"SELECT pg_notify('{_CHANNEL}', payload) FROM unnest($1::text[]) payload"


class PostgresPeers:
    def __init__(self, url: str, reads: Pool) -> None:
        self._reads = reads
        # Leases have a connection apart from the reads, so a busy node does not look dead.
        self._heartbeat = Pool(url, seconds=LEASE_SECONDS, prepare=self._subscribe)
        self._keeper = LeaseKeeper(url)
        self._reservations = Pool(url, size=2, prepare=_commit_without_fsync)
        self._hear: Callable[[list[str]], None] | None = None
        self._clock_ahead_ms = 0

    def now(self) -> int:
        return _monotonic_ms() + self._clock_ahead_ms

    async def set_clock(self) -> None:
        async with self._heartbeat.connection() as connection:
            asked = _monotonic_ms()
            theirs: int = await connection.fetchval(_CLOCK)
        # It was read at some time between the question and the answer. Move only as far as that.
        least, most = theirs - _monotonic_ms(), theirs - asked
        self._clock_ahead_ms = min(max(self._clock_ahead_ms, least), most)

    async def renew(self, node: str) -> list[str]:
        others = await self._heartbeat.rows(_RENEW, node)
        self._keeper.note_renewal(node)
        await self.set_clock()
        return sorted([node, *(other for (other,) in others)])

    async def leave(self, node: str) -> None:
        await self._heartbeat.rows(_LEAVE, node)

    async def revisions(self, execution_ids: Sequence[str]) -> dict[str, int]:
        return dict(await self._reads.rows(_REVISIONS, execution_ids))

    async def claimed_by(self, node: str) -> set[str]:
        return {execution_id for (execution_id,) in await self._reads.rows(_CLAIMED_BY, node)}

    async def reserve(self, queue: str, limit: int, node: str) -> list[QueuedTask]:
        rows = await self._reservations.rows(_RESERVE, queue, limit, node, self.now())
        return [QueuedTask(*row) for row in rows]

    async def tell(self, topics: Iterable[str]) -> None:
        await self._heartbeat.rows(_NOTIFY, list(_payloads(topics)))

    def listen(self, hear: Callable[[list[str]], None]) -> None:
        self._hear = hear

    def close(self) -> None:
        self._keeper.close()
        self._heartbeat.close()
        self._reservations.close()

    async def _subscribe(self, connection: Connection) -> None:
        own_pid = await connection.fetchval("SELECT pg_backend_pid()")  # a pooler gives a false one

        def notified(_connection: object, pid: int, _channel: str, payload: object) -> None:
            if self._hear and pid != own_pid:
                self._hear(msgspec.json.decode(str(payload), type=list[str]))

        await _commit_without_fsync(connection)
        await connection.add_listener(_CHANNEL, notified)


async def _commit_without_fsync(connection: Connection) -> None:
    """For leases, reservations and hints, none of which need outlive a crash of the database."""
    await connection.execute("SET synchronous_commit = off")


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def _payloads(topics: Iterable[str]) -> Iterator[str]:
    """JSON lists of the topics. One too long for any payload is dropped, which only costs time."""
    payload = b""
    for topic in map(msgspec.json.encode, topics):
        if len(topic) > _PAYLOAD_BYTES:
            continue
        if len(payload) + len(topic) > _PAYLOAD_BYTES:
            yield f"[{payload[1:].decode()}]"
            payload = b""
        payload += b"," + topic
    yield f"[{payload[1:].decode()}]"

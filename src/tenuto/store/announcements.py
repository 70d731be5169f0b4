"""The open pauses that the webhook has yet to accept. A new pause's row is due from the start."""

from typing import NamedTuple

from tenuto.store.protocol import Store


class Announcement(NamedTuple):
    pause_id: str
    execution_id: str
    due: int
    attempts: int


async def earliest(store: Store, limit: int) -> list[Announcement]:
    statement = """
        SELECT p.id, e.id, p.announce_at, p.announce_attempts
        FROM pauses p JOIN executions e ON e.number = p.execution
        WHERE p.closed = 0 AND p.announce_at IS NOT NULL ORDER BY p.announce_at LIMIT $1"""
    return [Announcement(*row) for row in await store.select(statement, limit)]


async def claim(store: Store, found: Announcement, until: int) -> bool:
    """Take the next attempt, and keep other nodes off for a time. False if one came first."""
    update = """
        UPDATE pauses SET announce_at = $3, announce_attempts = announce_attempts + 1
        WHERE id = $1 AND announce_attempts = $2 AND announce_at IS NOT NULL RETURNING 1"""
    return bool(await store.modify(update, found.pause_id, found.attempts, until))


async def postpone(store: Store, claimed: Announcement, until: int) -> None:
    update = """
        UPDATE pauses SET announce_at = $3
        WHERE id = $1 AND announce_attempts = $2 AND announce_at IS NOT NULL"""
    await store.modify(update, claimed.pause_id, claimed.attempts + 1, until)


async def settle(store: Store, claimed: Announcement) -> None:
    await store.modify("UPDATE pauses SET announce_at = NULL WHERE id = $1", claimed.pause_id)

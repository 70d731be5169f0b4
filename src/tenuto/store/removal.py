"""Deleting executions that have ended, each with the tree that it is the root of."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tenuto.model.codec import as_text
from tenuto.model.workflows import LIVE
from tenuto.store.writes import WRITES

if TYPE_CHECKING:  # or a server on SQLite would import PostgreSQL's driver
    from tenuto.store.postgres_link import Link

# After a restart SQLite may give a deleted number to a new run, so no row may be left under it.
_NUMBERED = {write.table: "execution" for write in WRITES.values()} | {
    "task_logs": "execution",
    "events": "root",
    "trees": "root",
    "executions": "number",
}
del _NUMBERED["slots"]  # they go by task id, and one of a rate limit must outlast its run
del _NUMBERED["exchanges"]  # a conversation outlasts its runs

_LOGS = "DELETE FROM task_logs WHERE task IN (SELECT id FROM tasks WHERE execution = {})"

_BUSY = f"""status IN ({", ".join(f"'{status}'" for status in sorted(LIVE))})
    OR EXISTS (SELECT 1 FROM claims WHERE execution = number)"""

_SQLITE_MEMBERS = f"""
    SELECT number, id, root_id, {_BUSY} FROM executions
    WHERE id IN (SELECT value FROM json_each(?1))
    UNION ALL
    SELECT number, id, root_id, {_BUSY} FROM executions
    WHERE root_id != id AND root_id IN (SELECT value FROM json_each(?1))"""
# Locked in the order in which a commit locks them. The next statement then sees all their rows.
_POSTGRES_LOCK = """
    SELECT number FROM executions WHERE id = ANY($1) OR (root_id != id AND root_id = ANY($1))
    ORDER BY id COLLATE "C" FOR UPDATE"""
_POSTGRES_MEMBERS = f"SELECT number, id, root_id, {_BUSY} FROM executions WHERE number = ANY($1)"
# A random id (a version 4 UUID) never comes back, but one that derives from a key may.
_POSTGRES_REMEMBER = """
    INSERT INTO removed SELECT id, revision, extract(epoch FROM now()) * 1000 FROM executions
    WHERE number = ANY($1) AND substr(id, 15, 1) != '4'
    ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, removed_at = excluded.removed_at"""


def from_sqlite(db: sqlite3.Connection, execution_ids: Sequence[str]) -> list[str]:
    idle = _idle(db.execute(_SQLITE_MEMBERS, (as_text(execution_ids),)))
    numbers = [(number,) for number in idle]
    db.executemany(_LOGS.format("?"), numbers)
    for table, column in _NUMBERED.items():
        db.executemany(f"DELETE FROM {table} WHERE {column} = ?", numbers)
    return list(idle.values())


async def from_postgres(link: "Link", execution_ids: Sequence[str]) -> list[str]:
    async with link.connection() as db, db.transaction():
        locked = [row[0] for row in await db.fetch(_POSTGRES_LOCK, execution_ids)]
        idle = _idle(map(tuple, await db.fetch(_POSTGRES_MEMBERS, locked)))
        await db.execute(_POSTGRES_REMEMBER, list(idle))
        await db.execute(_LOGS.format("ANY($1)"), list(idle))
        for table, column in _NUMBERED.items():
            await db.execute(f"DELETE FROM {table} WHERE {column} = ANY($1)", list(idle))
    return list(idle.values())


def _idle(found: Iterable[tuple[int, str, str, bool]]) -> dict[int, str]:
    """Ids by number. One busy member spares its whole tree."""
    members = list(found)
    spared = {root_id for _, _, root_id, busy in members if busy}
    return {number: id for number, id, root_id, _ in members if root_id not in spared}

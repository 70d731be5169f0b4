"""Deleting runs and conversations, with the definitions and files that only they used.

A statement has `{}` where it tests a column against a list, which each database writes its own way.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tenuto.model.codec import as_text
from tenuto.model.records import Execution
from tenuto.model.workflows import LIVE
from tenuto.store.rows import decode_execution
from tenuto.store.sql import LOCK_DEFINITION
from tenuto.store.writes import WRITES

if TYPE_CHECKING:  # or a server on SQLite would import PostgreSQL's driver
    from tenuto.store.postgres_link import Connection, Link

# After a restart SQLite may give a deleted number to a new run, so no row may be left under it.
_NUMBERED = {write.table: "execution" for write in WRITES.values()} | {
    "task_logs": "execution",
    "events": "root",
    "trees": "root",
    "executions": "number",
}
del _NUMBERED["slots"]  # they go by task id, and one of a rate limit must outlast its run
del _NUMBERED["exchanges"]  # a conversation outlasts its runs

_DELETE_RUNS = (
    "DELETE FROM task_logs WHERE task IN (SELECT id FROM tasks WHERE execution {})",
    *(f"DELETE FROM {table} WHERE {column} {{}}" for table, column in _NUMBERED.items()),
)
_BUSY = f"""status IN ({", ".join(f"'{status}'" for status in sorted(LIVE))})
    OR EXISTS (SELECT 1 FROM claims WHERE execution = number)"""
_MEMBERS = f"SELECT number, body, {_BUSY} FROM executions WHERE {{}}"
# A run that has ended holds a claim until it has started its failure workflow.
_AT_WORK = """
    SELECT body FROM executions WHERE {} AND number IN (
        SELECT number FROM executions WHERE ended = 0 UNION ALL SELECT execution FROM claims)"""
_MENTIONS_IN_SQLITE = "EXISTS (SELECT 1 FROM json_each(?1) WHERE instr(body, CAST(value AS BLOB)))"
_MENTIONS_IN_POSTGRES = """
    EXISTS (SELECT FROM unnest($1::text[]) k WHERE position(convert_to(k, 'UTF8') IN body) > 0)"""

_NAMELESS_DEFINITIONS = """
    SELECT DISTINCT definition FROM executions
    WHERE number {} AND definition NOT IN (SELECT hash FROM catalog) ORDER BY 1"""
_DELETE_DEFINITIONS = """
    DELETE FROM definitions WHERE hash {} AND hash NOT IN (SELECT hash FROM catalog)
    AND NOT EXISTS (SELECT 1 FROM executions WHERE definition = definitions.hash)"""

_DELETE_USES = """
    DELETE FROM media_uses WHERE run_id {}
    AND NOT EXISTS (SELECT 1 FROM executions WHERE id = media_uses.run_id)
    AND NOT EXISTS (SELECT 1 FROM exchanges WHERE run_id = media_uses.run_id) RETURNING hash"""
_DELETE_FILES = """
    DELETE FROM media WHERE hash {}
    AND NOT EXISTS (SELECT 1 FROM media_uses WHERE hash = media.hash)"""

_DELETE_EXCHANGES = """
    DELETE FROM exchanges WHERE session_id = $1 AND $2 IN ('', agent) RETURNING run_id"""
# A cached run holds its conversation. A new revision makes every node load it again.
_OUTDATE = "UPDATE executions SET revision = revision + 1 WHERE session_id = $1 RETURNING id"

_IN_SQLITE = "IN (SELECT value FROM json_each(?1))"
_IN_POSTGRES = "= ANY($1)"

# Runs are locked in the order in which a commit locks them. The next statement then sees all that
# was committed for the locked rows.
_LOCK_RUNS = 'SELECT number FROM executions WHERE {} ORDER BY id COLLATE "C" FOR UPDATE'
_LOCK_DEFINITIONS = f"SELECT pg_advisory_xact_lock({LOCK_DEFINITION}) FROM unnest($1::text[]) hash"
_LOCK_FILES = """
    SELECT FROM media WHERE hash IN (SELECT hash FROM media_uses WHERE run_id = ANY($1))
    ORDER BY hash FOR UPDATE"""
# A random id (a version 4 UUID) never comes back, but one that derives from a key may.
_REMEMBER = """
    INSERT INTO removed SELECT id, revision, extract(epoch FROM now()) * 1000 FROM executions
    WHERE number = ANY($1) AND substr(id, 15, 1) != '4'
    ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, removed_at = excluded.removed_at"""


class _Member(NamedTuple):
    number: int
    run: Execution
    busy: bool


def runs_from_sqlite(db: sqlite3.Connection, execution_ids: Sequence[str]) -> list[str]:
    named, below = f"id {_IN_SQLITE}", f"root_id != id AND root_id {_IN_SQLITE}"
    members = f"{_MEMBERS.format(named)} UNION ALL {_MEMBERS.format(below)}"
    found = _decoded(db.execute(members, (as_text(execution_ids),)))
    keepers = _keepers(found)
    spenders = _on_sqlite(db, _AT_WORK.format(_MENTIONS_IN_SQLITE), keepers) if keepers else []
    idle = _idle(found, spenders)
    definitions = _on_sqlite(db, _NAMELESS_DEFINITIONS, idle)
    for statement in _DELETE_RUNS:
        _on_sqlite(db, statement, idle)
    _on_sqlite(db, _DELETE_DEFINITIONS, definitions)
    _on_sqlite(db, _DELETE_FILES, _on_sqlite(db, _DELETE_USES, idle.values()))
    return list(idle.values())


def conversation_from_sqlite(
    db: sqlite3.Connection, session_id: str, agent: str
) -> list[str] | None:
    deleted = db.execute(_DELETE_EXCHANGES.replace("$", "?"), (session_id, agent)).fetchall()
    if not deleted:
        return None
    _on_sqlite(db, _DELETE_FILES, _on_sqlite(db, _DELETE_USES, (id for (id,) in deleted)))
    return [id for (id,) in db.execute(_OUTDATE.replace("$", "?"), (session_id,))]


async def runs_from_postgres(link: "Link", execution_ids: Sequence[str]) -> list[str]:
    async with link.connection() as db, db.transaction():
        lock = _LOCK_RUNS.format("id = ANY($1) OR (root_id != id AND root_id = ANY($1))")
        locked = await _on_postgres(db, lock, execution_ids)
        found = _decoded(map(tuple, await db.fetch(_MEMBERS.format("number = ANY($1)"), locked)))
        keepers, at_work = _keepers(found), _AT_WORK.format(_MENTIONS_IN_POSTGRES)
        idle = _idle(found, await _on_postgres(db, at_work, keepers) if keepers else [])
        definitions = await _on_postgres(db, _NAMELESS_DEFINITIONS, idle)
        for statement in (_REMEMBER, *_DELETE_RUNS):
            await _on_postgres(db, statement, idle)
        for statement in (_LOCK_DEFINITIONS, _DELETE_DEFINITIONS):
            await _on_postgres(db, statement, definitions)
        await _files_from_postgres(db, list(idle.values()))
    return list(idle.values())


async def conversation_from_postgres(link: "Link", session_id: str, agent: str) -> list[str] | None:
    async with link.connection() as db, db.transaction():
        await db.execute(_LOCK_RUNS.format("session_id = $1"), session_id)
        if not (deleted := await db.fetch(_DELETE_EXCHANGES, session_id, agent)):
            return None
        await _files_from_postgres(db, [row[0] for row in deleted])
        return [row[0] for row in await db.fetch(_OUTDATE, session_id)]


async def _files_from_postgres(db: "Connection", run_ids: list[str]) -> None:
    await db.execute(_LOCK_FILES, run_ids)
    await _on_postgres(db, _DELETE_FILES, await _on_postgres(db, _DELETE_USES, run_ids))


def _on_sqlite(db: sqlite3.Connection, statement: str, keys: Iterable[object]) -> list[Any]:
    return [row[0] for row in db.execute(statement.format(_IN_SQLITE), (as_text(list(keys)),))]


async def _on_postgres(db: "Connection", statement: str, keys: Iterable[object]) -> list[Any]:
    return [row[0] for row in await db.fetch(statement.format(_IN_POSTGRES), list(keys))]


def _decoded(rows: Iterable[tuple[int, bytes, bool]]) -> list[_Member]:
    return [_Member(number, decode_execution(body), busy) for number, body, busy in rows]


def _keepers(members: list[_Member]) -> list[str]:
    return [member.run.id for member in members if member.run.budget_usage]


def _idle(members: list[_Member], spenders: list[bytes]) -> dict[int, str]:
    """Ids by number. A member that is busy, or whose budget is in use, spares its whole family."""
    runs = {member.run.id: member.run for member in members}
    in_use = {keeper for body in spenders for keeper in decode_execution(body).budgets}
    spared = {_top(run, runs) for _, run, busy in members if busy or run.id in in_use}
    return {number: run.id for number, run, _ in members if _top(run, runs) not in spared}


def _top(run: Execution, runs: dict[str, Execution]) -> str:
    passed = set()  # a caller names a run's owner, so owners may form a circle
    while run.id not in passed:
        passed.add(run.id)
        owner = run.agent.owner.workflow_id if run.agent and run.agent.owner else ""
        above = (run.root_id, run.parent_id, owner)
        run = next((runs[id] for id in above if id != run.id and id in runs), run)
    return run.id

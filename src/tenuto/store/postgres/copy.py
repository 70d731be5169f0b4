"""Copying a SQLite file into an empty PostgreSQL database, in one transaction.

Tables and columns are read from the databases themselves, so a migration needs no change here.
"""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

import asyncpg

from tenuto.model.addresses import without_password
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.store.postgres.pool import Connection, Pool
from tenuto.store.postgres.schema import migrate
from tenuto.store.sqlite.file import open_for_writing

Advance = Callable[[int], None]
# Given the number of rows to copy, it yields what to call as more of them are done.
Progress = Callable[[int], AbstractContextManager[Advance]]

_ROWS_PER_BATCH = 500

_TABLES = """
    SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'
    ORDER BY rowid"""
_SEQUENCES = """
    SELECT attname, pg_get_serial_sequence($1, attname) FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND attidentity != ''"""
_IS_SERVED = "SELECT EXISTS (SELECT FROM nodes WHERE expires > now())"


async def copy(file: Path, url: str, progress: Progress) -> int:
    """Brings both databases to this release's format first. Returns the number of rows."""
    path = file.expanduser().resolve()
    if not path.is_file():
        raise InvalidError(f"There is no SQLite file at {path}")
    with ExitStack() as stack:
        source = open_for_writing(path, stack)  # for its lock, which keeps servers off the file
        sizes = table_sizes(source, path)
        await migrate(url)
        pool = stack.enter_context(closing(Pool(url, seconds=None)))
        async with pool.connection() as target, target.transaction():
            await _take_empty(target, sizes, without_password(url))
            with progress(sum(sizes.values())) as advance:
                for table in sizes:
                    await copy_table(source, target, table, advance)
    return sum(sizes.values())


def table_sizes(source: sqlite3.Connection, path: Path) -> dict[str, int]:
    try:
        return {
            table: source.execute(f"SELECT count(*) FROM {_quoted(table)}").fetchone()[0]
            for (table,) in source.execute(_TABLES).fetchall()
        }
    except sqlite3.Error as error:
        raise InvalidError(f"Cannot read the database {path}: {error}") from error


async def _take_empty(target: Connection, tables: Iterable[str], name: str) -> None:
    await target.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    if await target.fetchval(_IS_SERVED):
        raise ConflictError(f"The database {name} is in use by a Tenuto server. Stop that first")
    for table in tables:
        try:
            await target.execute(f"LOCK TABLE {_quoted(table)} IN EXCLUSIVE MODE")
        except asyncpg.PostgresError as error:
            raise InvalidError(f"Cannot copy the table {table} to {name}: {error}") from error
        if await target.fetchval(f"SELECT EXISTS (SELECT FROM {_quoted(table)})"):
            raise ConflictError(f"The database {name} is not empty: its table {table} has rows")


async def copy_table(
    source: sqlite3.Connection, target: Connection, table: str, advance: Advance
) -> None:
    quoted = _quoted(table)
    try:
        rows = source.execute(f"SELECT * FROM {quoted}")
        columns = [column for column, *_ in rows.description]
        while batch := rows.fetchmany(_ROWS_PER_BATCH):
            await target.copy_records_to_table(table, records=batch, columns=columns)
            advance(len(batch))
        for column, sequence in await target.fetch(_SEQUENCES, quoted):
            await target.execute(
                f"SELECT setval($1::text::regclass, max({_quoted(column)})) FROM {quoted}", sequence
            )
        await target.execute(f"ANALYZE {quoted}")
    except (sqlite3.Error, asyncpg.PostgresError, TypeError, OverflowError) as error:
        raise InvalidError(f"Nothing was copied, because of the table {table}: {error}") from error


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

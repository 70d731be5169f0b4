"""Opening a SQLite file: one server at a time, on a format that this release knows."""

import fcntl
import re
import sqlite3
from contextlib import ExitStack, closing, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from tenuto.model.errors import ConflictError, InvalidError
from tenuto.store import migrations
from tenuto.store.disk import sync

_APPLICATION_ID = int.from_bytes(b"Tnto")
_GUEST_WAIT_MS = 30_000


def open_for_writing(path: Path, stack: ExitStack, guest: bool = False) -> sqlite3.Connection:
    """A `guest`, such as `tenuto keys`, writes no runs.

    So it may work beside a server, unless the format must change.
    """
    if path.is_dir():
        raise InvalidError(f"Cannot open the database {path}: it is a folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not guest:
            _lock(path, stack)
        connection = connect(path)
        stack.callback(connection.close)
        if guest:
            connection.execute(f"PRAGMA busy_timeout = {_GUEST_WAIT_MS}")
        pending = migrations.pending("sqlite", format_of(connection, path), str(path))
        if guest and pending:
            _lock(path, stack)
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cache_size = -4000")  # the system caches the file too
        for migration in pending:
            _migrate(connection, migration)
    except (OSError, sqlite3.Error) as error:
        raise InvalidError(f"Cannot open the database {path}: {error}") from error
    return connection


def _migrate(db: sqlite3.Connection, migration: migrations.Migration) -> None:
    marks = f"PRAGMA user_version = {migration.number}; PRAGMA application_id = {_APPLICATION_ID}"
    with db:  # commits, or rolls back
        db.executescript(f"BEGIN IMMEDIATE; {marks}; {migration.script}")
        rewrite, rows = migration.rewrite(), None
        with suppress(StopIteration):
            while True:
                statement, values = rewrite.send(rows)
                execute = db.executemany if isinstance(values, list) else db.execute
                rows = execute(for_sqlite(statement), values).fetchall()


@lru_cache
def for_sqlite(statement: str) -> str:
    return re.sub(r"\$(?=\d)", "?", statement)


def mark_copied(path: Path) -> None:
    _copy_mark(path).write_text("`tenuto copy` has moved this database's runs to PostgreSQL.\n")


def refuse_if_copied(path: Path) -> None:
    mark = _copy_mark(path)
    if not mark.exists():
        return
    if path.expanduser().exists():
        raise ConflictError(
            f"The database {path} was copied to PostgreSQL, so its runs would go on twice. "
            f"Give --db the PostgreSQL URL or, if that copy is never served, delete {mark}"
        )
    mark.unlink()  # left by an earlier file of that name


def _copy_mark(path: Path) -> Path:
    return Path(f"{path.expanduser().resolve()}.copied")


def connect(path: Path) -> sqlite3.Connection:
    # No waiting for locks: statements run on the event loop, and only other programs hold one.
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=0.1)


def _lock(path: Path, stack: ExitStack) -> None:
    """The system drops this lock when its process dies, however it dies."""
    lock = stack.enter_context(Path(f"{path}.lock").open("a"))  # noqa: SIM115
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise ConflictError(
            f"The database {path} is in use by another Tenuto process. "
            "Stop that one, or choose another file with --db"
        ) from error


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    owner, version, tables = connection.execute(
        """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
        FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if tables and owner != _APPLICATION_ID:
        raise InvalidError(f"{path} is another program's database")
    return int(version)


def back_up(source: Path, target: Path) -> None:
    """The copy gets its name only once it is whole, and only its owner may read it."""
    if not source.is_file():
        raise InvalidError(f"There is no SQLite file at {source}")
    if target.exists():
        raise ConflictError(f"{target} exists already. Choose a new name for the backup")
    try:
        with (
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as db,
            NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial,
        ):
            format_of(db, source)  # refuses another program's database
            db.execute("VACUUM INTO ?", (partial.name,))
            sync(Path(partial.name))
            target.hardlink_to(partial.name)
        sync(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise InvalidError(f"Cannot back up {source} to {target}: {error}") from error

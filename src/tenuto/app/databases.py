"""Opening a database by its path or URL, and what is done to one with no server."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path

from tenuto.model.errors import InvalidError
from tenuto.services.access.keys import Keys
from tenuto.store.protocol import Store
from tenuto.store.sqlite import SqliteStore
from tenuto.store.sqlite.file import back_up, mark_copied, refuse_if_copied


async def open_store(db: str | Path, *, guest: bool = False) -> Store:
    scheme, is_url, _ = str(db).partition("://")
    if not is_url:
        refuse_if_copied(Path(db))
        return SqliteStore(Path(db), guest)
    if scheme not in ("postgresql", "postgres"):
        raise InvalidError(
            f"The database must be a SQLite file's path or a postgresql:// URL, not {scheme}://"
        )
    from tenuto.store.postgres import PostgresStore  # its driver is slow to import

    return await PostgresStore.open(str(db))


@asynccontextmanager
async def keys_in(db: str | Path) -> AsyncIterator[Keys]:
    """Whether or not a server is using the database."""
    store = await open_store(db, guest=True)
    try:
        yield Keys(store)
    finally:
        await store.close()


async def copy_database(
    source: str,
    target: str,
    progress: Callable[[int], AbstractContextManager[Callable[[int], None]]],
) -> int:
    """Copy a stopped SQLite file into an empty PostgreSQL database, and count the rows."""
    if "://" in source:
        raise InvalidError("--from must be the path of a SQLite file: a copy goes to PostgreSQL")
    if not target.startswith(("postgresql://", "postgres://")):
        raise InvalidError("--to must be a postgresql:// URL")
    from tenuto.store.postgres.copy import copy  # its driver is slow to import

    rows = await copy(Path(source), target, progress)
    mark_copied(Path(source))
    return rows


def back_up_database(db: str, target: str) -> None:
    if "://" in db:
        raise InvalidError("--db must be the path of a SQLite file. For PostgreSQL, use pg_dump")
    back_up(Path(db).expanduser(), Path(target).expanduser())

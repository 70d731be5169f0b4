"""Copying a SQLite file as of one moment, while its server carries on."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile

from tenuto.model.errors import ConflictError, InvalidError
from tenuto.store.disk import sync
from tenuto.store.sqlite.file import format_of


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

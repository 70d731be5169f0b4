"""A SQLite database as text, which can be pointed at the mocks of a later day."""

import sqlite3
from contextlib import closing
from pathlib import Path

KEPT = Path(__file__).parent / "kept"


def dump(file, mock, peer=None):
    """The number of its format, and the SQL that makes it again."""
    with closing(sqlite3.connect(file)) as database:
        version, owner = database.execute(
            "SELECT * FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        marks = [f"PRAGMA user_version = {version};", f"PRAGMA application_id = {owner};"]
        sql = "\n".join([*marks, *database.iterdump(), ""])
    for placeholder, address in _addresses(mock, peer):
        sql = sql.replace(address, placeholder)
    return version, sql


def restore(sql, file, mock, peer=None):
    for placeholder, address in _addresses(mock, peer):
        sql = sql.replace(placeholder, address)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(sql)


def _addresses(mock, peer):
    """As text, and as a dump spells them inside a blob."""
    addresses = {"<mock>": mock.url} | ({"<peer>": peer.url} if peer else {})
    for placeholder, address in addresses.items():
        yield placeholder, address
        yield placeholder.encode().hex().upper(), address.encode().hex().upper()

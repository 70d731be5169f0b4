"""Clearing deleted rows out of a SQLite file and its write-ahead log.

`secure_delete` would not do: it costs every commit, and misses what was freed while it was off.
"""

import sqlite3

_CHECKPOINT_TRIES = 20  # each waits for readers for as long as the connection's timeout


def scrub(db: sqlite3.Connection) -> None:
    _empty_log(db)  # first too, or each try under a long reader would add the whole file to the log
    db.execute("VACUUM")
    _empty_log(db)


def _empty_log(db: sqlite3.Connection) -> None:
    for _ in range(_CHECKPOINT_TRIES):
        busy, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not busy:
            return
    raise sqlite3.OperationalError("a reader keeps the write-ahead log from being emptied")

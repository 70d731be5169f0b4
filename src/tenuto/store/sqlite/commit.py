"""A batch of changes as SQLite statements, inside a transaction that the store has begun."""

import sqlite3
from collections.abc import Sequence

from tenuto.model.codec import as_text
from tenuto.store import writes
from tenuto.store.protocol import Change, SlotTakenError
from tenuto.store.sql import INSERT_DEFINITION

_REVISIONS = """
    SELECT e.id, e.number, e.revision, t.last_event
    FROM json_each(?) ids CROSS JOIN executions e ON e.id = ids.value
    LEFT JOIN trees t ON t.root = e.number"""


def _statement(write: writes.Write) -> str:
    if write.deletes:
        return f"DELETE FROM {write.table} WHERE {' AND '.join(f'{n} = ?' for n in write.names)}"
    return f"{_insert(write.table, write.names)} {write.on_conflict}"


def _insert(table: str, names: list[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


_SET_PLAIN_STATE = ", ".join(f"{column} = ?" for column in writes.PLAIN_STATE)
_STATEMENTS = {
    "insert_definition": INSERT_DEFINITION.replace("$", "?"),
    "insert_execution": _insert("executions", ["number", *writes.IDENTITY, *writes.STATE]),
    "update_execution": f"UPDATE executions SET {_SET_PLAIN_STATE} WHERE number = ?",
    # Apart, because SQLite rewrites a column's indexes even when it is set to what it was.
    "update_indexed": f"""
        UPDATE executions SET ({", ".join(writes.INDEXED_STATE)}) = (?1, ?2, ?3, ?4)
        WHERE number = ?5 AND ({", ".join(writes.INDEXED_STATE)}) IS NOT (?1, ?2, ?3, ?4)""",
    **{name: _statement(write) for name, write in writes.WRITES.items()},
    "insert_tree": "INSERT INTO trees VALUES (?, 0, 0, 0)",
    "insert_event": "INSERT INTO events VALUES (?, ?, ?)",
    "update_tree": """
        UPDATE trees SET last_event = ?2, prompt_tokens = prompt_tokens + ?3,
            completion_tokens = completion_tokens + ?4
        WHERE root = ?1""",
}


class Batches:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        (last,) = db.execute("SELECT max(number) FROM executions").fetchone()
        self._last_number: int = last or 0

    def write(self, batch: Sequence[Change]) -> set[str]:
        """Returns the ids of the changes left out."""
        ids = {change.execution.id for change in batch}
        ids |= {change.execution.root_id for change in batch}
        found = self._db.execute(_REVISIONS, (as_text(ids),)).fetchall()
        numbers = {row[0]: row[1] for row in found}
        revisions = {row[0]: row[2] for row in found}
        last_events = {row[1]: row[3] for row in found}

        rows, conflicts = writes.Writes(), set()
        for change in batch:
            run = change.execution
            if revisions.get(run.id, 0) != change.revision:
                conflicts.add(run.id)
                continue
            if not change.revision:
                self._last_number += 1
                numbers[run.id] = self._last_number
            root = numbers[run.root_id]
            _add_execution(rows, change, numbers[run.id])
            last_events[root] = _add_events(rows, change, root, last_events.get(root, 0))
        for name, statement in _STATEMENTS.items():
            if name in rows:
                try:
                    self._db.executemany(statement, rows[name])
                except sqlite3.IntegrityError as error:
                    if name == "occupy":
                        raise SlotTakenError(str(error)) from error
                    raise
        return conflicts


def _add_execution(rows: writes.Writes, change: Change, number: int) -> None:
    run = change.execution
    if change.revision:
        state, split = writes.state_of(change), len(writes.INDEXED_STATE)
        rows["update_indexed"].append((*state[:split], number))
        rows["update_execution"].append((*state[split:], number))
    else:
        rows["insert_execution"].append(
            (number, *writes.identity_of(change), *writes.state_of(change))
        )
        if run.id == run.root_id:
            rows["insert_tree"].append((number,))
    if change.definition:
        rows["insert_definition"].append((run.definition, change.definition))
    rows.add(change, number)


def _add_events(rows: writes.Writes, change: Change, root: int, last_event: int) -> int:
    """Number a change's events on from `last_event`, and return the last number used."""
    for body in change.events:
        last_event += 1
        rows["insert_event"].append((root, last_event, body))
    usage = (change.prompt_tokens, change.completion_tokens)
    if change.events or any(usage):
        rows["update_tree"].append((root, last_event, *usage))
    return last_event

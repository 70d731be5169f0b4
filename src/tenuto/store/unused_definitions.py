"""Deleting the definitions that no name points to and no run uses.

One with no name is first marked, and storing it again, as each inline start does, clears the mark.
So a mark that has grown old leaves only the runs from before it to ask, and few of those remain.
"""

import asyncio

from tenuto.store.expiry import BATCH, about
from tenuto.store.protocol import Store
from tenuto.store.rows import decode_execution

_NAMELESS = "hash NOT IN (SELECT hash FROM catalog)"
_UNMARKED = f"SELECT hash FROM definitions WHERE marked = 0 AND {_NAMELESS} LIMIT $1"
_MARK = "UPDATE definitions SET marked = $1 WHERE hash IN ({})"
_UNMARK_NAMED = f"UPDATE definitions SET marked = 0 WHERE marked > 0 AND NOT {_NAMELESS}"
_OVERDUE = "SELECT hash FROM definitions WHERE marked > 0 AND marked < $1 LIMIT $2"
_DELETE = f"""
    DELETE FROM definitions WHERE hash IN ({{}}) AND marked > 0 AND marked < $1 AND {_NAMELESS}"""
_RUNS = """
    SELECT created, number, body FROM executions WHERE (created, number) > ($1, $2) AND created < $3
    ORDER BY created, number LIMIT $4"""


async def mark(store: Store, now: int) -> None:
    while hashes := [hash for (hash,) in await store.select(_UNMARKED, BATCH)]:
        await store.modify(about(_MARK, hashes), now, *hashes)
        if len(hashes) < BATCH:  # a busy server clears some marks at once
            break
    await store.modify(_UNMARK_NAMED)  # registered while they were being marked


async def delete(store: Store, before: int, grace_ms: int) -> None:
    """`grace_ms` allows for a start that had looked up a name just before the name went."""
    used: set[str] | None = None
    while overdue := [hash for (hash,) in await store.select(_OVERDUE, before, BATCH)]:
        if used is None:
            used = await _used_by_runs_from_before(store, before + grace_ms)
        if unused := [hash for hash in overdue if hash not in used]:
            await store.modify(about(_DELETE, unused), before, *unused)
        await store.modify(about(_MARK, overdue), 0, *overdue)


async def _used_by_runs_from_before(store: Store, moment: int) -> set[str]:
    used: set[str] = set()
    after = (0, 0)
    while page := await store.select(_RUNS, *after, moment, BATCH):
        used.update(decode_execution(body).definition for *_, body in page)
        after = page[-1][:2]
        await asyncio.sleep(0)  # reads of SQLite never give way to other work
    return used

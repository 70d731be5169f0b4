"""Deleting the definitions that have had no name and no run for a while.

One with no name is first marked, and storing it again, as each start does, clears the mark.
"""

from tenuto.store.expiry import BATCH, about
from tenuto.store.protocol import Store

_UNUSED = """hash NOT IN (SELECT hash FROM catalog)
    AND NOT EXISTS (SELECT 1 FROM executions WHERE definition = definitions.hash)"""
_UNMARKED = f"SELECT hash FROM definitions WHERE marked = 0 AND {_UNUSED} LIMIT $1"
_MARK = "UPDATE definitions SET marked = $1 WHERE hash IN ({})"
_OVERDUE = "SELECT hash FROM definitions WHERE marked > 0 AND marked < $1 LIMIT $2"
_DELETE = f"""
    DELETE FROM definitions WHERE hash IN ({{}}) AND marked > 0 AND marked < $1 AND {_UNUSED}"""


async def mark(store: Store, now: int) -> None:
    while hashes := [hash for (hash,) in await store.select(_UNMARKED, BATCH)]:
        await store.modify(about(_MARK, hashes), now, *hashes)


async def delete(store: Store, before: int) -> None:
    while overdue := [hash for (hash,) in await store.select(_OVERDUE, before, BATCH)]:
        await store.modify(about(_DELETE, overdue), before, *overdue)
        await store.modify(about(_MARK, overdue), 0, *overdue)  # those that are in use again

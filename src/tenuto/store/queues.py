"""What waits in the queues, who polls them, and which slots of their limits are taken."""

from collections.abc import Collection, Mapping
from itertools import chain
from typing import NamedTuple

from tenuto.model.definitions import Limit
from tenuto.store.protocol import QueuedTask, Store
from tenuto.store.sql import placeholders

_POLLS_KEPT_MS = 24 * 3600 * 1000
_POLLS_PER_STATEMENT = 500

# A task that was deleted while in progress never released its slot.
_EXPIRED = """(until BETWEEN 1 AND $3
    OR until = 0 AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = slots.task))"""
_SLOTS = f"SELECT place, until, {_EXPIRED} FROM slots WHERE name = $1 AND setting = $2"
_CLEAR_SLOTS = f"DELETE FROM slots WHERE name = $1 AND setting = $2 AND {_EXPIRED}"


class Poller(NamedTuple):
    task_type: str
    domain: str
    worker: str


async def sizes(store: Store) -> dict[str, int]:
    return dict(await store.select("SELECT queue, count(*) FROM queued GROUP BY queue"))


async def size(store: Store, queue: str) -> int:
    return int((await store.select("SELECT count(*) FROM queued WHERE queue = $1", queue))[0][0])


async def head_without(
    store: Store, queue: str, count: int, names: Collection[str]
) -> list[QueuedTask]:
    """The head of a queue, but for the tasks that are limited under these names."""
    statement = f"""
        SELECT e.id, q.seq FROM queued q JOIN executions e ON e.number = q.execution
        WHERE q.queue = $1 AND q.limited NOT IN ({placeholders(len(names), after=2)})
        ORDER BY q.priority DESC, q.since LIMIT $2"""
    return [QueuedTask(*row) for row in await store.select(statement, queue, count, *names)]


async def with_timers(store: Store) -> list[str]:
    """The executions that have a timer, and so may have a task that is held back."""
    rows = await store.select("SELECT id FROM timers JOIN executions ON number = execution")
    return [execution_id for (execution_id,) in rows]


async def taken_slots(store: Store, limit: Limit) -> dict[int, int]:
    """Their numbers, each with the time at which it comes free, or 0. Deletes expired ones."""
    key = limit.name, limit.setting, store.now()
    rows = await store.select(_SLOTS, *key)
    if any(lapsed for *_, lapsed in rows):
        await store.modify(_CLEAR_SLOTS, *key)
    return {place: until for place, until, lapsed in rows if not lapsed}


async def save_polls(store: Store, polls: Mapping[Poller, int]) -> None:
    rows = [(*poller, polled) for poller, polled in sorted(polls.items())]
    for start in range(0, len(rows), _POLLS_PER_STATEMENT):
        some = rows[start : start + _POLLS_PER_STATEMENT]
        values = ", ".join(f"({placeholders(4, after=4 * n)})" for n in range(len(some)))
        statement = f"""
            INSERT INTO polls VALUES {values} ON CONFLICT (task_type, domain, worker)
            DO UPDATE SET polled = excluded.polled WHERE polls.polled < excluded.polled"""
        await store.modify(statement, *chain.from_iterable(some))


async def forget_old_polls(store: Store) -> None:
    await store.modify("DELETE FROM polls WHERE polled < $1", store.now() - _POLLS_KEPT_MS)


async def polls(store: Store, task_type: str | None) -> dict[Poller, int]:
    """When each worker last polled, latest first."""
    where, values = ("", ()) if task_type is None else ("WHERE task_type = $1", (task_type,))
    rows = await store.select(f"SELECT * FROM polls {where} ORDER BY polled DESC", *values)
    return {Poller(*poller): polled for *poller, polled in rows}

"""How much live work the database holds. Each count is read from an index."""

from tenuto.store.protocol import Store


async def ping(store: Store) -> None:
    await store.select("SELECT 1 FROM catalog LIMIT 1")


async def live_runs(store: Store) -> dict[tuple[str, str], int]:
    """By kind and status."""
    statement = """
        SELECT kind, status, count(*) FROM executions
        WHERE status IN ('RUNNING', 'PAUSED') GROUP BY status, kind"""
    return {(kind, status): count for kind, status, count in await store.select(statement)}


async def open_pauses(store: Store) -> int:
    return int((await store.select("SELECT count(*) FROM pauses WHERE closed = 0"))[0][0])


async def earliest_timer(store: Store) -> int | None:
    due: int | None = (await store.select("SELECT min(due) FROM timers"))[0][0]
    return due

"""Finding ids by their first characters."""

from typing import Literal

from tenuto.store.protocol import Store

_LOWEST = "00000000-0000-0000-0000-000000000000"
_HIGHEST = _LOWEST.replace("0", "f")


async def ids_with(
    store: Store, table: Literal["executions", "pauses"], prefix: str, limit: int
) -> list[str]:
    """A range uses the id's index, and whole UUIDs as bounds suit collations that skip hyphens."""
    rows = await store.select(
        f"SELECT id FROM {table} WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT {limit:d}",
        prefix + _LOWEST[len(prefix) :],
        prefix + _HIGHEST[len(prefix) :],
    )
    return [found for (found,) in rows if found.startswith(prefix)]

"""Finding ids by their first characters."""

from typing import Literal

from tenuto.store.protocol import Store
from tenuto.store.scopes import in_scope

_LOWEST = "00000000-0000-0000-0000-000000000000"
_HIGHEST = _LOWEST.replace("0", "f")


async def ids_with(
    store: Store, table: Literal["executions", "pauses"], prefix: str, limit: int
) -> list[str]:
    """A range uses the id's index, and whole UUIDs as bounds suit collations that skip hyphens."""
    values = [prefix + _LOWEST[len(prefix) :], prefix + _HIGHEST[len(prefix) :]]
    number = "number" if table == "executions" else "execution"
    where = " AND ".join(["id BETWEEN $1 AND $2", *in_scope(number, values)])
    statement = f"SELECT id FROM {table} WHERE {where} ORDER BY id LIMIT {limit:d}"
    rows = await store.select(statement, *values)
    return [found for (found,) in rows if found.startswith(prefix)]

"""Labels' budgets, their top-ups, and the count of calls that each has let through."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from tenuto.model.codec import encode
from tenuto.model.totals import LabelBudget
from tenuto.store.protocol import Store

_LABEL = "name = $1 AND value = $2"
_PUT = """
    INSERT INTO label_budgets VALUES ($1, $2, $3, '', 0)
    ON CONFLICT (name, value) DO UPDATE SET body = excluded.body"""
_SO_FAR = "CASE WHEN period = $3 AND calls > $4 THEN calls ELSE $4 END"
_TAKE = f"""
    UPDATE label_budgets SET calls = {_SO_FAR} + 1, period = $3
    WHERE {_LABEL} AND {_SO_FAR} < $5 RETURNING 1"""


class Stored(NamedTuple):
    name: str
    value: str
    budget: LabelBudget
    period: str
    calls: int  # let through in that period, with those still in flight


async def read(store: Store, labels: Mapping[str, str] | None = None) -> list[Stored]:
    """Those of these labels, or all."""
    values = [part for pair in (labels or {}).items() for part in pair]
    where = " OR ".join(f"(name = ${n} AND value = ${n + 1})" for n in range(1, len(values), 2))
    statement = f"SELECT * FROM label_budgets WHERE {where or 'true'} ORDER BY name, value"
    return [
        Stored(name, value, msgspec.json.decode(body, type=LabelBudget), *rest)
        for name, value, body, *rest in await store.select(statement, *values)
    ]


async def put(store: Store, name: str, value: str, budget: LabelBudget) -> None:
    await store.modify(_PUT, name, value, encode(budget))


async def delete(store: Store, name: str, value: str) -> bool:
    await store.modify(f"DELETE FROM label_top_ups WHERE {_LABEL}", name, value)
    return bool(
        await store.modify(f"DELETE FROM label_budgets WHERE {_LABEL} RETURNING 1", name, value)
    )


async def take_call(store: Store, of: Stored, period: str, counted: int, limit: int) -> bool:
    """In one statement, so that nodes cannot pass the limit together."""
    return bool(await store.modify(_TAKE, of.name, of.value, period, counted, limit))


async def return_call(store: Store, of: Stored, period: str) -> None:
    statement = f"UPDATE label_budgets SET calls = calls - 1 WHERE {_LABEL} AND period = $3"
    await store.modify(statement, of.name, of.value, period)


async def top_ups(store: Store, of: Stored, period: str) -> dict[str, dict[str, float]]:
    """By the id of the pause that asked for each."""
    statement = f"SELECT pause, body FROM label_top_ups WHERE {_LABEL} AND period = $3"
    rows = await store.select(statement, of.name, of.value, period)
    return {pause: msgspec.json.decode(body) for pause, body in rows}


async def top_up(
    store: Store, of: Stored, period: str, pause: str, amounts: dict[str, float]
) -> None:
    statement = "INSERT INTO label_top_ups VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"
    await store.modify(statement, of.name, of.value, period, pause, encode(amounts))

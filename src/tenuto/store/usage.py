"""Usage totals, and the calls that have yet to be added to them.

A call is added to one row for each of its run's labels, and to one whose name is empty. Each row
also holds all of the run's labels, so any of them can narrow a sum or choose what to delete.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from tenuto.model.codec import encode
from tenuto.model.totals import BUILT_IN_GROUPS, ModelCall, day_of
from tenuto.store.protocol import Store
from tenuto.store.rows import Row


class Sums(NamedTuple):
    """Costs are in billionths of a dollar, so that they add up exactly."""

    runs: int = 0
    runs_of_model: int = 0
    calls: int = 0
    without_usage: int = 0
    without_price: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: int = 0
    estimated_tokens: int = 0  # these two are of the calls without usage
    estimated_cost: int = 0


class Pending(NamedTuple):
    number: int
    labels: str
    call: ModelCall


_KEY = "name, month, value, day, digest"
_TEXTS = f"{_KEY}, agent, model, labels"
_SUMS = ", ".join(f"CAST(sum({column}) AS BIGINT)" for column in Sums._fields)
_COLUMNS = f"{_TEXTS}, {', '.join(Sums._fields)}"
_ADDING = f"ON CONFLICT ({_KEY}) DO UPDATE SET " + ", ".join(
    f"{column} = usage_totals.{column} + excluded.{column}" for column in Sums._fields
)
_TYPES = ["bigint", *["text"] * len(_TEXTS.split()), *["bigint"] * len(Sums._fields)]

# Each takes rows from `rows_of`. Only whoever deletes a call may add it.
ADD_ON_SQLITE = f"""
    INSERT INTO usage_totals ({_COLUMNS})
    SELECT {", ".join(f"?{n}" for n in range(2, len(_TYPES) + 1))}
    FROM usage_calls WHERE number = ?1 {_ADDING}"""
ADD_ON_POSTGRES = f"""
    WITH taken AS (DELETE FROM usage_calls WHERE number IN (
        SELECT number FROM usage_calls WHERE number = ANY($1) ORDER BY number FOR UPDATE
    ) RETURNING number)
    INSERT INTO usage_totals ({_COLUMNS}) SELECT {_TEXTS}, {_SUMS}
    FROM unnest({", ".join(f"${n}::{kind}[]" for n, kind in enumerate(_TYPES, 1))})
        r (number, {_COLUMNS}) JOIN taken USING (number)
    GROUP BY {_TEXTS} ORDER BY {_KEY} {_ADDING}"""


def labels_text(labels: Mapping[str, str]) -> str:
    """A line of JSON for each. A line cannot occur inside another, where its quotes are escaped."""
    return "".join(f"{encode(pair).decode()}\n" for pair in sorted(labels.items()))


async def pending(store: Store, limit: int) -> list[Pending]:
    statement = "SELECT number, labels, body FROM usage_calls ORDER BY number LIMIT $1"
    return [
        Pending(number, labels, msgspec.json.decode(body, type=ModelCall))
        for number, labels, body in await store.select(statement, limit)
    ]


async def has_pending(store: Store, count: int) -> bool:
    return bool(await store.select("SELECT 1 FROM usage_calls LIMIT 1 OFFSET $1", count - 1))


async def discard(store: Store, number: int) -> None:
    await store.modify("DELETE FROM usage_calls WHERE number = $1", number)


def rows_of(each: Pending, sums: Sums) -> list[Row]:
    day = day_of(each.call.time).isoformat()
    names = (text[:500].replace("\0", "\ufffd") for text in (each.call.agent, each.call.model))
    about = (*names, each.labels)
    digest = blake2b(encode(about), digest_size=12).hexdigest()  # an index cannot hold long text
    pairs = [("", ""), *map(msgspec.json.decode, each.labels.split("\n")[:-1])]
    return [
        (each.number, name, day[:7], value, day, digest, *about, *sums) for name, value in pairs
    ]


async def sums(
    store: Store, since: date, until: date, having: Mapping[str, str], by: str = "", label: str = ""
) -> dict[str, Sums]:
    """Grouped `by` a built-in group, or by a `label`'s value, or else all under the key ""."""
    assert not by or by in BUILT_IN_GROUPS
    first, last = since.isoformat(), until.isoformat()
    name, value = (label, None) if label else next(iter(having.items()), ("", ""))
    column = by or ("value" if label else "name")
    found: dict[str, Sums] = {}
    months = "SELECT min(month) FROM usage_totals WHERE name = $1 AND month > $2 AND month <= $3"
    month = first[:7]
    while month:  # one at a time, so that the key's order does the grouping
        values = [name, month, first, last]
        where = "name = $1 AND month = $2 AND day >= $3 AND day <= $4"
        if value is not None:
            values.append(value)
            where += " AND value = $5"
        where += _holding({n: v for n, v in having.items() if (n, v) != (name, value)}, values)
        statement = f"SELECT {column}, {_SUMS} FROM usage_totals WHERE {where} GROUP BY {column}"
        for group, *amounts in await store.select_many(statement, values):
            key = group if by or label else ""
            found[key] = added(found[key], amounts) if key in found else Sums(*amounts)
        [(month,)] = await store.select(months, name, month, last[:7])
    return found


def added(one: Sequence[int], other: Sequence[int], times: int = 1) -> Sums:
    return Sums(*(a + b * times for a, b in zip(one, other, strict=True)))


async def forget(store: Store, labels: Mapping[str, str]) -> None:
    """Delete the usage of runs that had all of these labels. It may be repeated."""
    assert labels
    values: list[str] = []
    where = _holding(labels, values).removeprefix(" AND ")
    for table in ("usage_calls", "usage_totals"):  # in the order in which a call moves
        await store.modify(f"DELETE FROM {table} WHERE {where}", *values)
    if len(labels) == 1:
        for table in ("label_budgets", "label_top_ups"):
            statement = f"DELETE FROM {table} WHERE name = $1 AND value = $2"
            await store.modify(statement, *next(iter(labels.items())))


def _holding(labels: Mapping[str, str], values: list[str]) -> str:
    clauses = ""
    for name, value in labels.items():
        values.append(labels_text({name: value}))
        clauses += f" AND replace(labels, ${len(values)}, '') != labels"
    return clauses

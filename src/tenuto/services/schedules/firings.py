"""Searching the record of what schedules have fired."""

import re

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.store import schedules
from tenuto.store.protocol import Store
from tenuto.store.schedules import FIRING_COLUMNS, Condition

_CLAUSE = re.compile(r"(\w+)\s*(?:([=<>])\s*(.+)|\sIN\s*\((.+)\))", re.IGNORECASE)
_AND = re.compile(r"\sAND\s", re.IGNORECASE)
_FIELDS = ", ".join(FIRING_COLUMNS)


class Firings:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def search(self, query: str, free_text: str, sort: str, start: int, size: int) -> Json:
        conditions = [_condition(clause.strip()) for clause in _AND.split(query) if query.strip()]
        if free_text != "*":
            conditions.append(Condition("scheduleName", "IN", [free_text]))
        field, _, direction = sort.partition(":")
        if field not in FIRING_COLUMNS or direction.upper() not in ("", "ASC", "DESC"):
            raise InvalidError(f"Cannot sort by '{sort}'. Use one of {_FIELDS}, and :ASC or :DESC")
        order = field, direction.upper() == "DESC"
        total, page = await schedules.firings(self._store, conditions, order, start, size)
        return {"totalHits": total, "results": page}


def _condition(clause: str) -> Condition:
    found = _CLAUSE.fullmatch(clause)
    if found is None or found[1] not in FIRING_COLUMNS:
        raise InvalidError(f"Cannot search by '{clause}'. Use =, <, > or IN on one of {_FIELDS}")
    field, sign, one, several = found.groups()
    operator = sign if sign in ("<", ">") else "IN"
    values = [value.strip().strip("'\"") for value in ([one] if one else several.split(","))]
    if not field.endswith("Time"):
        return Condition(field, operator, values)
    if not all(re.fullmatch("[0-9]{1,18}", value) for value in values):
        raise InvalidError(f"Cannot search by '{clause}': a time is in epoch milliseconds")
    return Condition(field, operator, [int(value) for value in values])

"""The `query` and `sort` parameters of a search. What is not understood is refused by name."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

from tenuto.model.errors import InvalidError, located
from tenuto.model.records import Kind
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.store.queries import Clause, Operator

MOST_VALUES = 1000
_MOST_CLAUSES = 20


class Field(NamedTuple):
    column: str
    is_time: bool = False
    choices: Collection[str] = ()


Fields = Mapping[str, Field]

_OF_THE_RUN = {
    "workflowId": Field("e.id"),
    "workflowType": Field("e.name"),
    "correlationId": Field("e.correlation_id"),
    "parentWorkflowId": Field("e.parent_id"),
    "classifier": Field("e.kind", choices=[kind.value for kind in Kind]),
}
WORKFLOW_FIELDS = _OF_THE_RUN | {
    "status": Field("e.status", choices=WorkflowStatus.__members__),
    "startTime": Field("e.created", is_time=True),
    "updateTime": Field("e.updated", is_time=True),
    "endTime": Field("e.ended", is_time=True),
}
TASK_FIELDS = _OF_THE_RUN | {
    "taskId": Field("t.id"),
    "taskType": Field("t.type"),
    "taskDefName": Field("t.name"),
    "status": Field("t.status", choices=TaskStatus.__members__),
    "startTime": Field("t.started", is_time=True),
    "updateTime": Field("t.updated", is_time=True),
    "endTime": Field("t.ended", is_time=True),
}

_QUOTED = r""""[^"]*"|'[^']*'"""
# A bare value may hold spaces, but nothing that was more likely meant as syntax.
_WORD = r"""(?!(?:AND|OR)(?:\s|$))[^\s"'(),=<>]++"""
_VALUE = rf"{_QUOTED}|{_WORD}(?:\s++{_WORD})*+"
_CLAUSE = re.compile(
    rf"""(?P<field>\w++)\s*+(?:
        (?P<operator>!=|[<>]=?|=)\s*+(?P<value>{_VALUE})
        | IN\s*+\(\s*+(?P<values>(?:{_VALUE})(?:\s*+,\s*+(?:{_VALUE}))*+)\s*+\)
    )(?:\s++AND\s++(?=\S)|$)""",
    re.VERBOSE | re.IGNORECASE,
)


def parse_query(query: str, fields: Fields) -> list[Clause]:
    clauses: list[Clause] = []
    rest = query.strip()
    while rest:
        if not (found := _CLAUSE.match(rest)):
            raise InvalidError(
                f"Cannot understand `{rest}` in `query`. Expected clauses joined by AND, each a"
                " field, then one of = != > < >= <= and a value, or IN (a,b)"
            )
        if len(clauses) == _MOST_CLAUSES:
            raise InvalidError(f"`query` cannot have more than {_MOST_CLAUSES} clauses")
        listed = re.findall(_VALUE, found["value"] or found["values"], re.IGNORECASE)
        values = [value[1:-1] if value[0] in "\"'" else value for value in listed]
        with located(f"In `query`, the clause on `{found['field']}`"):
            clauses.append(clause(_field(found["field"], fields), found["operator"], values))
        rest = rest[found.end() :]
    return clauses


def clause(field: Field, operator: str | None, values: list[str]) -> Clause:
    """With no operator, the field must equal one of the values."""
    if len(values) > MOST_VALUES:
        raise InvalidError(f"expected at most {MOST_VALUES} values")
    test = cast(Operator, {None: "IN", "=": "IN", "!=": "NOT IN"}.get(operator, operator))
    if field.is_time:
        if wrong := [value for value in values if not re.fullmatch(r"-?[0-9]{1,18}", value)]:
            raise InvalidError(f"expected epoch milliseconds, not '{wrong[0]}'")
        return Clause(field.column, test, [int(value) for value in values])
    if test not in ("IN", "NOT IN"):
        raise InvalidError(f"`{operator}` compares only times")
    if operator == "=" and "*" in values[0]:
        return Clause(field.column, "MATCHES", values)
    if field.choices and (wrong := [value for value in values if value not in field.choices]):
        raise InvalidError(f"expected one of {', '.join(field.choices)}, not '{wrong[0]}'")
    return Clause(field.column, test, values)


def parse_sort(sort: str, fields: Fields) -> list[tuple[str, bool]]:
    order: dict[str, bool] = {}
    for part in filter(None, sort.split("|")):
        name, _, direction = part.strip().partition(":")
        with located(f"In `sort`, `{part}`"):
            if direction.upper() not in ("", "ASC", "DESC"):
                raise InvalidError("expected a field, then :ASC or :DESC")
            order.setdefault(_field(name, fields).column, direction.upper() == "DESC")
    return list(order.items())


def _field(name: str, fields: Fields) -> Field:
    if name not in fields:
        raise InvalidError(f"no such field here. Expected one of {', '.join(fields)}")
    return fields[name]

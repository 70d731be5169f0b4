"""What a path means. The dialect is that of Jayway JSONPath, which Conductor uses."""

import math
import operator
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol


class Scope(Protocol):
    """What expressions may read."""

    def root(self, name: str) -> Any:
        """`workflow`, a task reference or `CPEWF_TASK_ID`; None when there is no such root."""

    def names(self) -> Iterable[str]:
        """Every root. Only a path that does not begin with a name asks."""

    def env(self, name: str) -> str | None: ...


Selector = Callable[[Any, Scope], Iterable[Any]]
Step = str | int | Selector

MISSING: Any = object()


@dataclass(frozen=True, slots=True)
class Path:
    steps: tuple[Step, ...]
    plural: bool  # it gives a list of matches, however many there are

    def read(self, scope: Scope, default: Any = None) -> Any:
        first = self.steps[0] if self.steps else None
        names = [first] if isinstance(first, str) else scope.names()
        roots = {name: root for name in names if (root := scope.root(name)) is not None}
        return self.follow(roots, scope, default)

    def follow(self, start: Any, scope: Scope, default: Any = None) -> Any:
        matches = [start]
        try:
            for step in self.steps:
                matches = [found for value in matches for found in select(step, value, scope)]
        except ArithmeticError:
            return default
        if self.plural:
            return matches
        return matches[0] if matches else default


def select(step: Step, value: Any, scope: Scope) -> Iterable[Any]:
    if isinstance(step, str):
        return (value[step],) if isinstance(value, dict) and step in value else ()
    if isinstance(step, int):
        return (
            (value[step],) if isinstance(value, list) and -len(value) <= step < len(value) else ()
        )
    return step(value, scope)


def children(value: Any, scope: Scope) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def containers(value: Any, scope: Scope) -> Iterator[Any]:
    """The value and every object or list below it, parents first."""
    if isinstance(value, dict | list):
        yield value
        for child in children(value, scope):
            yield from containers(child, scope)


def objects(value: Any, scope: Scope) -> Iterator[Any]:
    return (found for found in containers(value, scope) if isinstance(found, dict))


def gathered(path: Path) -> Selector:
    return lambda value, scope: [path.follow(value, scope)]


def each_of(steps: list[Step]) -> Selector:
    return lambda value, scope: [found for step in steps for found in select(step, value, scope)]


def only_keys(keys: list[str]) -> Selector:
    return lambda value, _: (
        [{key: value[key] for key in keys if key in value}] if isinstance(value, dict) else ()
    )


def between(start: int | None, stop: int | None) -> Selector:
    return lambda value, _: value[start:stop] if isinstance(value, list) else ()


def where(test: Callable[[Any, Scope], bool]) -> Selector:
    """A filter tests the items of a list, but an object as a whole."""
    return lambda value, scope: [
        item
        for item in ([value] if isinstance(value, dict) else children(value, scope))
        if test(item, scope)
    ]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)  # not bool


def _length(value: Any, scope: Scope) -> list[int | None]:
    return [len(value) if isinstance(value, dict | list) else None]


def _aggregate(combine: Callable[[list[float]], float]) -> Selector:
    def aggregate(value: Any, scope: Scope) -> list[float]:
        items = value if isinstance(value, list) else ()
        numbers = [float(item) for item in items if _is_number(item)]
        if not numbers or not math.isfinite(result := combine(numbers)):
            raise ArithmeticError
        return [result]

    return aggregate


AGGREGATES = {
    "sum": _aggregate(sum),
    "min": _aggregate(min),
    "max": _aggregate(max),
    "avg": _aggregate(statistics.fmean),
    "stddev": _aggregate(statistics.pstdev),
}
FUNCTIONS: dict[str, Step] = {
    **AGGREGATES,
    "length": _length,
    "size": _length,
    "keys": lambda value, _: [list(value) if isinstance(value, dict) else None],
    "first": 0,
    "last": -1,
}


def _identical(left: Any, right: Any) -> bool:
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _equal(left: Any, right: Any) -> bool:
    """A number also equals its text."""
    if any(map(_is_number, (left, right))) and str in (type(left), type(right)):
        try:
            return Decimal(str(left)) == Decimal(str(right))
        except ArithmeticError:
            return False
    return _identical(left, right)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda a, b: (
        ((_is_number(a) and _is_number(b)) or (isinstance(a, str) and isinstance(b, str)))
        and compare(a, b)
    )


def _among(item: Any, items: Any) -> bool:
    return isinstance(items, list) and any(_equal(item, other) for other in items)


def _overlap(verdict: Callable[[Iterable[bool]], bool]) -> Callable[[Any, Any], bool]:
    return lambda a, b: (
        isinstance(a, list) and isinstance(b, list) and verdict(_among(item, b) for item in a)
    )


COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": _equal,
    "!=": lambda a, b: not _equal(a, b),
    "===": _identical,
    "!==": lambda a, b: not _identical(a, b),
    "<": _ordered(operator.lt),
    "<=": _ordered(operator.le),
    ">": _ordered(operator.gt),
    ">=": _ordered(operator.ge),
    "in": _among,
    "nin": lambda a, b: not _among(a, b),
    "contains": lambda a, b: b in a if isinstance(a, str) and isinstance(b, str) else _among(b, a),
    "size": lambda a, b: isinstance(a, str | list) and _identical(len(a), b),
    "empty": lambda a, b: isinstance(a, str | list | dict) and (not a) is b,
    "subsetof": _overlap(all),
    "anyof": _overlap(any),
    "noneof": _overlap(lambda found: not any(found)),
}

"""The operators of a filter."""

import operator
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from typing import Any

from tenuto.rules.expressions.evaluation import Evaluation

Comparison = Callable[[Any, Any, Evaluation], bool]

_CHARACTERS_PER_OPERATION = 200


def is_number(value: Any) -> bool:
    return type(value) in (int, float)  # not bool


def _charge_for_text(value: Any, evaluation: Evaluation) -> None:
    if isinstance(value, str):
        evaluation.charge(len(value) // _CHARACTERS_PER_OPERATION)


def _decimal(value: str | float, evaluation: Evaluation) -> Decimal | None:
    _charge_for_text(value, evaluation)
    try:
        number = Decimal(str(value))
    except ArithmeticError:
        return None
    return number if number.is_finite() else None


def _hashable(value: Any, evaluation: Evaluation) -> Hashable:
    evaluation.charge(1)
    if isinstance(value, list):
        return tuple(_hashable(item, evaluation) for item in value)
    if isinstance(value, dict):
        return frozenset((key, _hashable(item, evaluation)) for key, item in value.items())
    return value  # type: ignore[no-any-return]


class _Members:
    """A list's items, indexed so that `has` agrees with `_equal` and does not scan them."""

    def __init__(self, items: list[Any], evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._identical = {self._key(item) for item in items}
        self._numbers = {_decimal(item, evaluation) for item in items if is_number(item)}
        self._texts = {_decimal(item, evaluation) for item in items if isinstance(item, str)}
        self._texts.discard(None)

    def has(self, item: Any) -> bool:
        if self._key(item) in self._identical:
            return True
        others = self._texts if is_number(item) else self._numbers if isinstance(item, str) else ()
        return bool(others) and _decimal(item, self._evaluation) in others

    def _key(self, item: Any) -> Hashable:
        return isinstance(item, bool), _hashable(item, self._evaluation)


def _identical(left: Any, right: Any, evaluation: Evaluation) -> bool:
    if isinstance(left, list | dict) and type(left) is type(right) and len(left) == len(right):
        return _hashable(left, evaluation) == _hashable(right, evaluation)
    _charge_for_text(left, evaluation)
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _equal(left: Any, right: Any, evaluation: Evaluation) -> bool:
    """A number also equals its text."""
    if (is_number(left) or is_number(right)) and str in (type(left), type(right)):
        return _decimal(left, evaluation) == _decimal(right, evaluation)
    return _identical(left, right, evaluation)


def _ordered(compare: Callable[[Any, Any], bool]) -> Comparison:
    def ordered(a: Any, b: Any, evaluation: Evaluation) -> bool:
        _charge_for_text(a, evaluation)
        alike = (is_number(a) and is_number(b)) or (isinstance(a, str) and isinstance(b, str))
        return alike and compare(a, b)

    return ordered


def _among(item: Any, items: Any, evaluation: Evaluation) -> bool:
    if not isinstance(items, list):
        return False
    return evaluation.once(items, lambda: _Members(items, evaluation)).has(item)


def _contains(whole: Any, part: Any, evaluation: Evaluation) -> bool:
    if isinstance(whole, str) and isinstance(part, str):
        _charge_for_text(whole, evaluation)
        return part in whole
    return _among(part, whole, evaluation)


def _overlap(verdict: Callable[[Iterable[bool]], bool]) -> Comparison:
    return lambda a, b, evaluation: (
        isinstance(a, list)
        and isinstance(b, list)
        and verdict(_among(item, b, evaluation) for item in a)
    )


def _negated(compare: Comparison) -> Comparison:
    return lambda a, b, evaluation: not compare(a, b, evaluation)


COMPARISONS: dict[str, Comparison] = {
    "==": _equal,
    "!=": _negated(_equal),
    "===": _identical,
    "!==": _negated(_identical),
    "<": _ordered(operator.lt),
    "<=": _ordered(operator.le),
    ">": _ordered(operator.gt),
    ">=": _ordered(operator.ge),
    "in": _among,
    "nin": _negated(_among),
    "contains": _contains,
    "size": lambda a, b, _: isinstance(a, str | list) and is_number(b) and len(a) == b,
    "empty": lambda a, b, _: isinstance(a, str | list | dict) and (not a) is b,
    "subsetof": _overlap(all),
    "anyof": _overlap(any),
    "noneof": _overlap(lambda found: not any(found)),
}

"""A `success_condition`. It looks like JavaScript, and is parsed, never run as code."""

import operator
import re
from collections.abc import Callable
from typing import Any

from tenuto.model.errors import InvalidError

Condition = Callable[[Any], Any]

_MOST_TOKENS = 120  # which also bounds the parser's depth
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NAME = r"[^\W\d]\w*"
_TOKEN = re.compile(rf"{_NUMBER}|{_TEXT}|{_NAME}|[=!]==?|[<>]=?|&&|\|\||\S")
_WORDS = {"true": True, "false": False, "null": None, "undefined": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LOOSEST_FIRST = (("||",), ("&&",), ("==", "!=", "===", "!=="), tuple(_ORDERS))


def parse_condition(source: str) -> Callable[[Any], bool]:
    parser = _Parser(source)
    condition = parser.expression()
    parser.expect("")
    return lambda result: _truthy(condition(result))


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(source)[::-1]
        if len(self._tokens) > _MOST_TOKENS:
            raise InvalidError(f"it has more than {_MOST_TOKENS} parts")

    def expression(self, level: int = 0) -> Condition:
        if level == len(_LOOSEST_FIRST):
            return self._operand()
        left = self.expression(level + 1)
        while sign := self._accept(*_LOOSEST_FIRST[level]):
            left = _joined(sign, left, self.expression(level + 1))
        return left

    def expect(self, wanted: str) -> None:
        if (token := self._take()) != wanted:
            raise _unexpected(token)

    def _operand(self) -> Condition:
        token = self._take()
        if token == "!":
            negated = self._operand()
            return lambda result: not _truthy(negated(result))
        if token == "(":
            inner = self.expression()
            self.expect(")")
            return inner
        if token == "$":
            keys = self._path()
            return lambda result: _follow(result, keys)
        value = _literal(token)
        return lambda _: value

    def _path(self) -> list[Any]:
        keys = []
        while sign := self._accept(".", "["):
            token = self._take()
            if sign == "[":
                keys.append(_literal(token))
                self.expect("]")
            elif re.fullmatch(_NAME, token):
                keys.append(token)
            else:
                raise _unexpected(token)
        return keys

    def _take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _accept(self, *signs: str) -> str:
        return self._take() if self._tokens and self._tokens[-1] in signs else ""


def _unexpected(token: str) -> InvalidError:
    return InvalidError(f"'{token}' is not allowed there" if token else "it ends too soon")


def _literal(token: str) -> Any:
    if token in _WORDS:
        return _WORDS[token]
    if re.fullmatch(_NUMBER, token):
        return float(token)
    if re.fullmatch(_TEXT, token):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    raise _unexpected(token)


def _follow(value: Any, keys: list[Any]) -> Any:
    for key in keys:
        match value, key:
            case dict(), _:
                value = value.get(key)
            case list() | str(), "length":
                value = len(value)
            case list(), float() if 0 <= key < len(value):
                value = value[int(key)]
            case _:
                return None
    return value


def _joined(sign: str, left: Condition, right: Condition) -> Condition:
    return lambda result: _apply(sign, left(result), right(result))


def _apply(sign: str, left: Any, right: Any) -> Any:
    if sign == "||":
        return left if _truthy(left) else right
    if sign == "&&":
        return right if _truthy(left) else left
    strict = len(sign) == 3
    if not strict and isinstance(left, str) != isinstance(right, str):
        left, right = _as_number(left), _as_number(right)
    if sign in _ORDERS:
        pair = (left, right)
        comparable = any(all(isinstance(v, kind) for v in pair) for kind in (str, int | float))
        return comparable and _ORDERS[sign](left, right)
    equal = left == right and not (strict and isinstance(left, bool) != isinstance(right, bool))
    return equal == sign.startswith("=")


def _as_number(value: Any) -> Any:
    return float(value) if isinstance(value, str) and re.fullmatch(_NUMBER, value) else value


def _truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or bool(value)

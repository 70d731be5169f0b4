"""JSON values with `${...}` in their strings.

Expressions are found once, in what the author wrote. What they give is never searched for more.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tenuto.model import codec
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError
from tenuto.model.records import SecretSlot
from tenuto.rules.expressions.evaluation import Evaluation, Scope
from tenuto.rules.expressions.parser import PATTERN, STRING, parse
from tenuto.rules.expressions.paths import Path
from tenuto.rules.expressions.patterns import UnsupportedError

Location = tuple[str | int, ...]
Builder = Callable[[Evaluation, list[SecretSlot]], Any]

_OPERATIONS_TO_PARSE_A_CHARACTER = 4
_SETTING = re.compile(r"(?:\$\.)?workflow\.(env|secrets)\.")
_QUOTED = re.compile(f"{STRING}|{PATTERN}", re.DOTALL)
_MORE_THAN_A_NAME = re.compile(r"""[\s()'"*?|&=<>!]|\.\.|^[@$]""")


class Template:
    """A bad expression is listed in `faults`, since Conductor registers some that have one.

    If it is malformed it gives null, as it does there. If we only lack it, `evaluate` raises.
    """

    def __init__(self, source: Any) -> None:
        self._source = source
        self.roots: frozenset[str] = frozenset()
        self.faults: list[InvalidError] = []
        self._build = self._compile(source, ())

    def evaluate(self, scope: Scope) -> tuple[Any, list[SecretSlot]]:
        """The value, which shares parts with the source and the scope, and where secrets go."""
        slots: list[SecretSlot] = []
        if not self._build:
            return self._source, slots
        evaluation = Evaluation(scope)
        try:
            return self._build(evaluation, slots), slots
        finally:
            scope.note_operations(evaluation.operations)

    def _compile(self, source: Any, location: Location) -> Builder | None:
        """None for a value without expressions."""
        if isinstance(source, str):
            return self._compile_string(source, location) if "${" in source else None
        if not isinstance(source, dict | list):
            return None
        members = source.items() if isinstance(source, dict) else enumerate(source)
        builders = {
            key: builder
            for key, item in members
            if (builder := self._compile(item, (*location, key)))
        }

        def build(evaluation: Evaluation, slots: list[SecretSlot]) -> Any:
            value = source.copy()
            for key, builder in builders.items():
                value[key] = builder(evaluation, slots)
            return value

        return build if builders else None

    def _compile_string(self, source: str, location: Location) -> Builder:
        texts, bodies = _split(source)
        expressions = [self._expression(body, location) for body in bodies]
        self.roots = self.roots.union(*(expression.roots for expression in expressions))
        if texts == ["", ""] and not expressions[0].secret:
            return lambda evaluation, _: expressions[0].value(evaluation)

        def build(evaluation: Evaluation, slots: list[SecretSlot]) -> str:
            parts = [texts[0]]
            for expression, text in zip(expressions, texts[1:], strict=True):
                if isinstance(expression, _Expression) and expression.secret:
                    parts += [expression.path_text(evaluation), text]
                else:
                    parts[-1] += as_text(expression.value(evaluation)) + text
            if len(parts) > 1:
                slots.append(SecretSlot(list(location), parts))
            return _concealed(parts)

        return build

    def _expression(self, body: str, location: Location) -> "_Expression | _Faulty":
        which = f"expression ${{{body}}}{_at(location)}"
        try:
            return _Expression(body)
        except UnsupportedError as error:
            self.faults.append(UnsupportedError(f"Unsupported {which}: {error}"))
        except InvalidError as error:
            self.faults.append(InvalidError(f"Invalid {which}: {error}"))
        except RecursionError:
            self.faults.append(InvalidError(f"Invalid {which}: it is nested too deeply"))
        return _Faulty(body, self.faults[-1])


@dataclass
class _Faulty:
    body: str
    fault: InvalidError
    roots: frozenset[str] = frozenset()
    secret: bool = False

    def value(self, evaluation: Evaluation) -> Any:
        if isinstance(self.fault, UnsupportedError):
            raise UnsupportedError(str(self.fault))
        return None if self.body.strip() else ""


class _Expression:
    """One `${...}`. Whether it reads a setting is settled here, before any data is seen."""

    def __init__(self, body: str) -> None:
        if not body.strip():
            raise InvalidError("it is empty")
        setting = _SETTING.match(body)
        self.env = bool(setting and setting[1] == "env")
        self.secret = bool(setting and setting[1] == "secrets")
        self._texts, bodies = _split(body[setting.end() :] if setting else body)
        self._inner = [_Expression(inner) for inner in bodies]
        if any(inner.secret for inner in self._inner):
            raise UnsupportedError("a secret cannot be part of another expression")

        # Digits stand in for inner values. A root that changes with them is not the author's.
        sample = "0".join(self._texts)
        path, roots = parse(sample.strip())
        if self._inner:
            roots &= parse("1".join(self._texts).strip())[1]
        if setting and not (path.segments and isinstance(path.segments[0], str)):
            raise InvalidError(f"expected a name after {setting[0]}")
        self.roots: set[str] = {"workflow"} if setting else roots
        self.roots.update(*(inner.roots for inner in self._inner))
        self._path = None if self._inner else path
        self._padded = body[0].isspace()

        quotes = [range(*quoted.span()) for quoted in _QUOTED.finditer(sample)]
        holes = [len("0".join(self._texts[: n + 1])) for n in range(len(self._inner))]
        self._in_quotes = [any(hole in quote for quote in quotes) for hole in holes]

    def value(self, evaluation: Evaluation) -> Any:
        path = self._path
        if path is None:
            text = self.path_text(evaluation)
            evaluation.charge(len(text) * _OPERATIONS_TO_PARSE_A_CHARACTER)
            path = _path_or_none(text)
        if path is None or self._padded:  # Conductor finds nothing for `${ a.b }`
            return None
        value = _setting(path, evaluation.scope.env) if self.env else path.read(evaluation)
        evaluation.measure(value if path.plural and value else [value])
        return value

    def path_text(self, evaluation: Evaluation) -> str:
        """The path with its inner values, or "" if one of them would act as a query."""
        path = self._texts[0]
        for inner, quoted, text in zip(self._inner, self._in_quotes, self._texts[1:], strict=True):
            value = inner.value(evaluation)
            if quoted:
                value = re.sub(r"[^\w\x80-\U0010ffff]", r"\\\g<0>", as_text(value))
            elif isinstance(value, str) and _MORE_THAN_A_NAME.search(value):
                return ""
            path += as_text(value) + text
        return path


def reveal(input: Json, slots: list[SecretSlot], secret: Callable[[str], str | None]) -> Json:
    """The input with its secrets filled in. Only the way to each slot is copied."""

    def look_up(reference: str) -> Any:
        path = _path_or_none(reference)
        return _setting(path, secret) if path else None

    def filled(value: Any, location: list[str | int], parts: list[str]) -> Any:
        if location:
            copy = value.copy()
            copy[location[0]] = filled(value[location[0]], location[1:], parts)
            return copy
        if parts[::2] == ["", ""]:
            return look_up(parts[1])
        pieces = (look_up(part) if n % 2 else part for n, part in enumerate(parts))
        return "".join(as_text(piece) for piece in pieces if piece is not None)

    for slot in slots:
        input = filled(input, slot.path, slot.parts)
    return input


def _concealed(parts: list[str]) -> str:
    return "".join(
        f"${{workflow.secrets.{part}}}" if n % 2 else part for n, part in enumerate(parts)
    )


def _split(source: str) -> tuple[list[str], list[str]]:
    """The texts around the outermost expressions, and the bodies of those."""
    opened: list[int] = []
    closers: dict[int, int] = {}
    for brace in re.finditer("[{}]", source):
        if brace[0] == "{":
            opened.append(brace.end())
        elif opened:
            closers[opened.pop()] = brace.start()
    texts, bodies, done = [], [], 0
    for opener in re.finditer(r"(?<!\$)\$\{", source):
        if opener.start() >= done and opener.end() in closers:
            texts.append(source[done : opener.start()])
            bodies.append(source[opener.end() : closers[opener.end()]])
            done = closers[opener.end()] + 1
    return [text.replace("$${", "${") for text in (*texts, source[done:])], bodies


def _at(location: Location) -> str:
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location)
    return f" at {name.removeprefix('.')}" if location else ""


def _path_or_none(text: str) -> Path | None:
    try:
        return parse(text)[0]
    except InvalidError:
        return None


def _setting(path: Path, look_up: Callable[[str], str | None]) -> Any:
    """`NAME` is a setting's text. `NAME.path` reads that text as JSON."""
    name = path.segments[0] if path.segments else None
    if not isinstance(name, str) or (text := look_up(name)) is None:
        return None
    if len(path.segments) == 1:
        return text
    try:
        document = _Document({name: codec.parse(text)})
    except InvalidError:
        return None
    return path.read(Evaluation(document))


@dataclass
class _Document:
    """A scope that holds nothing but the given roots."""

    roots: Json

    def root(self, name: str) -> Any:
        return self.roots.get(name)

    def names(self) -> Iterable[str]:
        return self.roots

    def env(self, name: str) -> None:
        return None

    def note_operations(self, count: int) -> None:
        pass

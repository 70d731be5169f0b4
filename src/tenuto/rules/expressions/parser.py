"""How a path is written: a recursive descent parser, with a method for each construct."""

import json
import re
from collections.abc import Callable
from typing import Any

from tenuto.model.codec import whole_characters
from tenuto.model.errors import InvalidError
from tenuto.rules.expressions import paths
from tenuto.rules.expressions.comparisons import COMPARISONS
from tenuto.rules.expressions.evaluation import Evaluation
from tenuto.rules.expressions.paths import FUNCTIONS, MISSING, Path, Segment
from tenuto.rules.expressions.patterns import UnsupportedError, matcher

STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
PATTERN = r"=~\s*/((?:\\.|[^/\\])*)/([imsx]*)"

_NAME = r"[^\s.\[(]+"
_NAME_IN_FILTER = r"[^\s.\[\](),<>=!~&|]+"
_INDEX = r"-?[0-9]{1,18}"
_SCALAR = r"true|false|null|-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}

Term = Callable[[Any, Evaluation], Any]  # a part of a filter, given the item that `@` stands for


def parse(text: str) -> tuple[Path, set[str]]:
    """The path, and the roots that it names."""
    if text.startswith("$"):
        text = text[1:]
    elif not text.startswith(("[", "..")):
        text = "." + text
    parser = _Parser(text)
    try:
        path = parser.rooted_path(_NAME)
    except RecursionError as error:
        raise InvalidError("it is nested too deeply") from error
    parser.expect(r"\Z", "the end of the path")
    return path, parser.roots


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.roots: set[str] = set()

    def take(self, pattern: str) -> re.Match[str] | None:
        match = re.compile(pattern, re.DOTALL).match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def token(self, pattern: str) -> re.Match[str] | None:
        """Like `take`, where spaces mean nothing."""
        self.take(r"\s*")
        return self.take(pattern)

    def expect(self, pattern: str, what: str) -> str:
        if match := self.token(pattern):
            return match[0]
        rest = self.text[self.position :]
        raise InvalidError(f"expected {what} " + (f"before `{rest}`" if rest else "at the end"))

    def several(self, item: Callable[[], Any], separator: str = ",") -> list[Any]:
        items = [item()]
        while self.token(separator):
            items.append(item())
        return items

    def rooted_path(self, name: str) -> Path:
        path = self.path(name)
        self.roots.update(segment for segment in path.segments[:1] if isinstance(segment, str))
        return path

    def path(self, name: str) -> Path:
        segments: list[Segment] = []
        plural = False
        while self.text.startswith((".", "["), self.position):
            if self.take(r"\.\."):
                # A filter that saw both a list and its items would match each twice.
                segments.append(paths.objects if self.take(r"(?=\[\?)") else paths.containers)
                plural = True
            else:
                self.take(r"\.")
            segment, many = self.bracket() if self.take(r"\[") else self.member(name)
            segments.append(segment)
            plural |= many
        if segments[:1] == [paths.containers] and segments[-1] in paths.AGGREGATES.values():
            # Only `$..price.sum()` takes all matches together; elsewhere each is taken alone.
            return Path((paths.gathered(Path(tuple(segments[:-1]), True)), segments[-1]), False)
        return Path(tuple(segments), plural)

    def member(self, name: str) -> tuple[Segment, bool]:
        if self.take(r"\*"):
            return paths.children, True
        word = self.expect(name, "a name")
        if not self.take(r"\("):
            return word, False
        if word not in FUNCTIONS:
            raise UnsupportedError(f"there is no function {word}(); use {', '.join(FUNCTIONS)}")
        if not self.token(r"\)"):
            raise UnsupportedError(f"expected `)`, as {word}() takes no arguments")
        return FUNCTIONS[word], False

    def bracket(self) -> tuple[Segment, bool]:
        segment: Segment
        plural = True
        if self.token(r"\*"):
            segment = paths.children
        elif self.token(r"\?"):
            segment = paths.where(self.either())
        elif span := self.token(rf"({_INDEX})?\s*:\s*({_INDEX})?"):
            segment = paths.between(*(int(end) if end else None for end in span.groups()))
        else:
            picks = self.several(self.pick)
            if len(picks) == 1:
                segment, plural = picks[0], False
            elif isinstance(picks[0], str) and not self.token(r"(?=\][.\[])"):
                segment, plural = paths.only_keys(picks), False  # last keys make one object
            else:
                segment = paths.each_of(picks)
        self.expect(r"\]", "`]`")
        return segment, plural

    def pick(self) -> str | int:
        text = self.expect(f"{STRING}|{_INDEX}", "an index or a quoted name")
        return _unquoted(text) if text[0] in "'\"" else int(text)

    def either(self) -> Term:
        tests: list[Term] = self.several(self.both, r"\|\|")
        if len(tests) == 1:
            return tests[0]
        return lambda item, evaluation: any(test(item, evaluation) for test in tests)

    def both(self) -> Term:
        tests = self.several(self.test, "&&")

        def passes_all(item: Any, evaluation: Evaluation) -> bool:
            evaluation.charge(len(tests))
            return all(test(item, evaluation) for test in tests)

        return passes_all

    def test(self) -> Term:
        if self.token("!"):
            negated = self.test()
            return lambda item, evaluation: not negated(item, evaluation)
        if self.token(r"\("):
            group = self.either()
            self.expect(r"\)", "`)`")
            return group
        left = self.operand()
        if pattern := self.token(PATTERN):
            matches = matcher(*pattern.groups())
            return lambda item, evaluation: matches(_or_null(left(item, evaluation)), evaluation)
        if not (operator := self.token(r"[=!<>]+|[a-zA-Z]+")):
            return lambda item, evaluation: left(item, evaluation) is not MISSING
        if not (compare := COMPARISONS.get(operator[0].lower())):
            raise InvalidError(f"there is no operator `{operator[0]}`")
        right = self.operand()
        return lambda item, evaluation: compare(
            _or_null(left(item, evaluation)), _or_null(right(item, evaluation)), evaluation
        )

    def operand(self) -> Term:
        if self.token("@"):
            relative = self.path(_NAME_IN_FILTER)
            return lambda item, evaluation: relative.follow(item, evaluation, MISSING)
        if self.token(r"\$"):
            absolute = self.rooted_path(_NAME_IN_FILTER)
            return lambda _, evaluation: evaluation.once(
                absolute, lambda: absolute.read(evaluation, MISSING)
            )
        constant = self.literal()
        return lambda *_: constant

    def literal(self) -> Any:
        if self.token(r"\[\s*\]"):
            return []
        if self.token(r"\["):
            items = self.several(self.literal)
            self.expect(r"\]", "`]`")
            return items
        text = self.expect(f"{STRING}|{_SCALAR}", "a value")
        return _unquoted(text) if text[0] in "'\"" else json.loads(text)


def _or_null(value: Any) -> Any:
    return None if value is MISSING else value


def _unquoted(string: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])

    return whole_characters(re.sub(r"(?s)\\(?:u([0-9a-fA-F]{4})|(.))", unescape, string[1:-1]))

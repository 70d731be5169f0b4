"""The regular expressions that run inside a transaction, and so on RE2, which never backtracks."""

import re
from collections.abc import Callable
from typing import Any

from tenuto.model.codec import as_text, whole_characters
from tenuto.model.errors import InvalidError
from tenuto.rules.expressions.evaluation import Evaluation

# A match costs at worst the text's length times the size of the pattern's program.
MOST_INSTRUCTIONS = 2000
_INSTRUCTIONS_PER_OPERATION = 200
_JAVA_ESCAPE = re.compile(r"\\[pPhHRXGkec]")  # valid in Conductor, though not in Python


class UnsupportedError(InvalidError):
    """Conductor would register this expression, but we cannot evaluate it."""


def matcher(pattern: str, flags: str) -> Callable[[Any, Evaluation], bool]:
    """A test of whether a value, or any item of a list, matches as a whole."""
    compiled = compile_pattern(pattern, flags)

    def matches(item: Any, evaluation: Evaluation) -> bool:
        text = as_text(item).encode() if isinstance(item, str | int | float) else None
        evaluation.charge(
            2 + len(text or b"") * compiled.programsize // _INSTRUCTIONS_PER_OPERATION
        )
        return text is not None and bool(compiled.fullmatch(text))

    return lambda value, evaluation: any(
        matches(item, evaluation) for item in (value if isinstance(value, list) else [value])
    )


def compile_pattern(pattern: str, flags: str = "") -> Any:
    import re2

    source = whole_characters(f"(?{flags}){pattern}" if flags else pattern)
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        compiled = re2.compile(source, options)
    except re2.error:
        raise _refusal(pattern, source) from None
    if compiled.programsize > MOST_INSTRUCTIONS:
        raise UnsupportedError(f"/{pattern}/ is too large a regular expression")
    return compiled


def _refusal(pattern: str, source: str) -> InvalidError:
    try:
        re.compile(_JAVA_ESCAPE.sub("x", source))
    except (re.error, OverflowError, ValueError) as error:
        return InvalidError(f"/{pattern}/ is not a regular expression: {error}")
    return UnsupportedError(
        f"/{pattern}/ needs more than RE2 has, such as look-around or a back-reference"
    )

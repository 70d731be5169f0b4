"""The value that a field's text stands for. Text that could mean two things is refused."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from json import JSONDecodeError
from typing import Any

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError

_NUMBER = re.compile(r"[+-]?([0-9]{1,300}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


def number(text: str) -> int | float:
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        raise InvalidError(f"'{text}' is not a number. Write it like 1250.5, with no comma")
    if text.lstrip("+-").isdigit():
        return int(text)
    if Decimal(repr(float(text))) != Decimal(text):
        raise InvalidError(f"{text} has more digits than a number can keep")
    return float(text)


def day(text: str) -> str:
    with suppress(ValueError):
        if date.fromisoformat(text).isoformat() == text:
            return text
    raise InvalidError(f"'{text}' is not a date. Write it like 2030-01-31")


def moment(text: str) -> str:
    with suppress(ValueError):
        if (found := datetime.fromisoformat(text.strip())).tzinfo:
            return found.isoformat()
    raise InvalidError(f"'{text}' is not a time with its zone. Write it like 2030-01-31T09:30Z")


def json(text: str) -> Any:
    try:
        return parse(text, _object)
    except InvalidError as error:
        if not isinstance(cause := error.__cause__, JSONDecodeError):
            raise
        near = text[max(cause.pos - 12, 0) : cause.pos + 12].strip()
        raise InvalidError(
            f"this is not valid JSON. Check the commas, quotes and brackets "
            f"in line {cause.lineno}, near {near}"
        ) from None


def text_or_json(text: str) -> Any:
    bare = text.strip()
    try:
        value = json(text)
    except InvalidError as error:
        if bare.startswith(("[", "{")):
            raise InvalidError(f"{error}. If it is text, put it in double quotes") from None
        return text
    if type(value) in (int, float) and repr(value) != bare:
        raise InvalidError(f'write {value!r} for the number, or "{bare}" in quotes for the text')
    return value


def _object(pairs: list[tuple[str, Any]]) -> Json:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise InvalidError(f"'{key}' is given twice")
    return dict(pairs)

"""Labels: names with values, which a run is started with and hands on to all that it starts."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from tenuto.model.errors import InvalidError
from tenuto.model.wire import convert

MAX_LABELS = 16
# A look-ahead ends each pattern, since `$` would let a last newline through.
LabelName = Annotated[str, Meta(max_length=63, pattern=r"^[A-Za-z0-9][A-Za-z0-9_./-]*(?![\s\S])")]
LabelValue = Annotated[
    str, Meta(max_length=200, pattern=r"^[^\x00-\x1f\x7f]+(?![\s\S])", extra={"any_scalar": True})
]
Labels = Annotated[dict[LabelName, LabelValue], Meta(max_length=MAX_LABELS)]

_LIMITS = (
    f"There may be {MAX_LABELS} labels. A name has 1 to 63 letters, digits and `_./-`, and begins "
    "with a letter or digit. A value has 1 to 200 characters, and no control character"
)


def checked(labels: object) -> dict[str, str]:
    try:
        valid: dict[str, str] = convert(labels, Labels)
    except InvalidError as error:
        raise InvalidError(f"Invalid labels. {_LIMITS}") from error
    return valid


def parse(pairs: Iterable[str]) -> dict[str, str]:
    """From texts of the form `name=value`."""
    labels: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InvalidError(f"Write a label as name=value, not '{pair[:100]}'")
        if labels.setdefault(name, value) != value:
            raise InvalidError(f"The label '{name[:100]}' is given two values")
    return checked(labels)


def as_pairs(labels: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in labels.items()]


def has_all(labels: dict[str, str], wanted: dict[str, str]) -> bool:
    return wanted.items() <= labels.items()


def inherited(above: dict[str, str], own: dict[str, str]) -> dict[str, str]:
    """A start may add to the labels that it is handed, but not change one."""
    for name, value in own.items():
        if above.get(name, value) != value:
            raise InvalidError(f"The label '{name}' is inherited, and cannot be changed")
    return checked(above | own) if above and own else above or own

"""A step's exception: how it is stored, and how it is raised again."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from tenuto.model.codec import Json, from_python, whole_characters
from tenuto.model.errors import InvalidError
from tenuto.model.flows import Result
from tenuto.model.tasks import TaskStatus

_MOST_MESSAGE_CHARS = 10_000


class StepError(Exception):
    """A task failed. If its function raised, this is an instance of that class too."""

    _message: str | None = None

    def __str__(self) -> str:
        return Exception.__str__(self) if self._message is None else self._message


class UnknownOutcomeError(StepError):
    """A step that must not be repeated was cut off, and may have had its effect."""


def stored(error: BaseException) -> Json:
    fields = vars(error) | {"args": error.args}
    if isinstance(error, OSError):
        fields |= {"errno": error.errno, "strerror": error.strerror, "filename": error.filename}
    kept = {}
    for name, value in fields.items():
        with suppress(InvalidError):
            kept[name] = from_python(value)
    return {
        "classes": [_full_name(kind) for kind in type(error).__mro__[:-2]],
        "message": whole_characters(str(error))[:_MOST_MESSAGE_CHARS],
        "fields": kept,
    }


def failure_of(result: Result) -> Exception:
    """Only classes that are loaded already are looked up, and no `__init__` is called."""
    if result.unknown:
        return UnknownOutcomeError(result.reason)
    if result.status is TaskStatus.TIMED_OUT:
        return _instance(TimeoutError, result.reason)
    match result.output.get("error"):
        case {"classes": list(names), "message": str(message), "fields": dict(fields)}:
            loaded = {_full_name(kind): kind for kind in _subclasses(Exception)}
            for name in names:
                with suppress(KeyError, TypeError, AttributeError):  # then a base class serves
                    error = _instance(loaded[name], message)
                    for field, value in fields.items():
                        setattr(error, field, value)
                    return error
    return StepError(result.reason or result.status)


def _instance(kind: Any, message: str) -> StepError:
    error: StepError = kind.__new__(_as_step_error(kind))
    error.args, error._message = (message,), message
    return error


@cache
def _as_step_error(kind: type[Exception]) -> type:
    bases = (kind,) if issubclass(kind, StepError) else (StepError, kind)
    return StepError if kind is Exception else type(kind.__name__, bases, {"__module__": __name__})


def _subclasses(kind: type) -> Iterator[type]:
    yield kind
    subclasses: list[type] = type.__subclasses__(kind)
    for subclass in subclasses:
        yield from _subclasses(subclass)


def _full_name(kind: type) -> str:
    """A script's classes have one name, whether it is run or imported."""
    module = kind.__module__
    if module == "__main__":
        module = Path(getattr(sys.modules[module], "__file__", module)).stem
    return f"{module}.{kind.__qualname__}"

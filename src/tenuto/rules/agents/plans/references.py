"""`{"$ref": "<step id>"}`, which stands for that step's value."""

from collections.abc import Callable, Iterator
from typing import Any

from tenuto.model.codec import as_text


def step_named_by(value: Any) -> str | None:
    is_reference = isinstance(value, dict) and list(value) == ["$ref"]
    return as_text(value["$ref"]) if is_reference else None


def references_in(value: Any) -> Iterator[str]:
    if (step_id := step_named_by(value)) is not None:
        yield step_id
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references_in(item)


def resolved(value: Any, value_of: Callable[[str], Any]) -> Any:
    if (step_id := step_named_by(value)) is not None:
        return value_of(step_id)
    if isinstance(value, dict):
        return {key: resolved(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [resolved(item, value_of) for item in value]
    return value

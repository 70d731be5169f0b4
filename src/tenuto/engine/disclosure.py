"""The secrets that one task was given, which are masked in whatever comes back from it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from tenuto.model.codec import parse
from tenuto.model.errors import InvalidError
from tenuto.model.tasks import TaskResult
from tenuto.rules.masking import SHORTEST_MASKED, masked_value
from tenuto.rules.tasks.run import Run, Secrets

T = TypeVar("T")


class Disclosure:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._given: set[str] = set()

    def secret(self, name: str) -> str | None:
        if value := self._secrets(name):
            texts = {value, value.strip(), *_texts_in_json(value)}
            self._given |= {text for text in texts if len(text) >= SHORTEST_MASKED}
        return value

    def masked_value(self, value: T) -> T:
        return masked_value(value, self._given)

    def masked(self, result: TaskResult) -> TaskResult:
        if not self._given:
            return result
        said = ("output_data", "reason_for_incompletion", "logs")
        return replace(result, **{f: masked_value(getattr(result, f), self._given) for f in said})


def disclosed_to_worker(run: Run, task_id: str, secrets: Secrets) -> Disclosure:
    """Worked out afresh, since the poll may have been answered by another node or boot."""
    disclosure = Disclosure(secrets)
    task = run.by_id.get(task_id)
    if task is not None:
        with suppress(InvalidError):  # a secret that has gone since must not cost the result
            run.task_input(task, disclosure.secret)
        for name in task.policy.runtime_metadata if task.policy else ():
            with suppress(InvalidError):
                disclosure.secret(name)
    return disclosure


def _texts_in_json(secret: str) -> list[str]:
    """`NAME.path` hands out a part of a secret."""
    try:
        return list(_texts_in(parse(secret)))
    except InvalidError:
        return []


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)

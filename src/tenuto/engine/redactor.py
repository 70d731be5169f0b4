"""The secrets that one task was given, which are masked in whatever comes back from it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from tenuto.engine.catalog import Catalog
from tenuto.engine.node import Node
from tenuto.model.codec import parse
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskResult
from tenuto.rules.masking import masked_value
from tenuto.rules.tasks.run import Run, Secrets

T = TypeVar("T")

_LEAST_SECRET_NUMBER = 1000  # inside a JSON secret, a smaller one is a setting, like a count


class Redactor:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._given: set[str] = set()

    def secret(self, name: str) -> str | None:
        if value := self._secrets(name):
            self.add(value)
        return value

    def add(self, value: str) -> None:
        texts = {value, value.strip(), *_texts_in_json(value)}
        self._given |= {text for text in texts if text.strip()}

    def masked_value(self, value: T) -> T:
        return masked_value(value, self._given, numbers_too=True)

    def masked(self, result: TaskResult) -> TaskResult:
        if not self._given:
            return result
        said = ("output_data", "reason_for_incompletion", "logs")
        return replace(result, **{f: self.masked_value(getattr(result, f)) for f in said})


def redactor_for_worker(run: Run, task_id: str, node: Node, catalog: Catalog) -> Redactor:
    """Worked out afresh, since the poll may have been answered by another node or boot."""
    redactor = Redactor(node.secret)
    task = run.by_id.get(task_id)
    for name in secrets_of(run, task) if task else ():
        with suppress(InvalidError):  # a secret that cannot be decrypted must not cost the result
            redactor.secret(name)
        for encrypted in catalog.former_secrets.get(name, ()):
            with suppress(InvalidError):
                redactor.add(node.encryption.decrypt(name, encrypted))
    return redactor


def secrets_of(run: Run, task: TaskRecord) -> set[str]:
    """The names of those that a worker gets with the task, if they are set."""
    names = set(task.policy.runtime_metadata if task.policy else ())

    def note(name: str) -> str:
        names.add(name)
        return ""

    with suppress(InvalidError):  # a task with no input to give is handed to nobody
        run.task_input(task, note)
    return names


def _texts_in_json(secret: str) -> list[str]:
    """`NAME.path` hands out a part of a secret."""
    try:
        return list(_texts_in(parse(secret)))
    except InvalidError:
        return []


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, int) and value >= _LEAST_SECRET_NUMBER:
        yield str(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)

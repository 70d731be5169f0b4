"""One evaluation of a template, and the bounds on its work.

Expressions run inside a transaction, on the event loop, so a slow one would block every other run.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from tenuto.model.codec import encode
from tenuto.model.errors import InvalidError
from tenuto.model.limits import LIMITS, MAX_EXPRESSION_OPERATIONS

T = TypeVar("T")


class Scope(Protocol):
    """What expressions may read."""

    def root(self, name: str) -> Any:
        """`workflow`, a task reference or `CPEWF_TASK_ID`; None when there is no such root."""

    def names(self) -> Iterable[str]:
        """Every root. Only a path that does not begin with a name asks."""

    def env(self, name: str) -> str | None: ...

    def note_operations(self, count: int) -> None:
        """An evaluation has ended, and took this many."""


class Evaluation:
    __slots__ = ("_bytes", "_remembered", "operations", "scope")

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.operations = 0
        self._bytes = 0
        self._remembered: dict[int, tuple[object, Any]] = {}

    def charge(self, operations: int) -> None:
        """An operation is about the work of visiting one value."""
        self.operations += operations
        if self.operations > MAX_EXPRESSION_OPERATIONS:
            raise InvalidError(
                f"The expressions need over {MAX_EXPRESSION_OPERATIONS:,} operations. "
                "Do this work in a JSON_JQ_TRANSFORM or INLINE task"
            )

    def measure(self, values: Iterable[Any]) -> None:
        """Results share their parts, so a small one in memory can be huge once it is encoded."""
        for value in values:
            self._bytes += len(encode(value))
            if self._bytes > LIMITS.payload_bytes:
                raise InvalidError(
                    f"The expressions give at least {self._bytes} bytes, "
                    f"and the limit is {LIMITS.payload_bytes}"
                )

    def once(self, subject: object, compute: Callable[[], T]) -> T:
        """For what a filter would otherwise work out again for each item."""
        if id(subject) not in self._remembered:
            self._remembered[id(subject)] = subject, compute()  # kept, so its id is not reused
        result: T = self._remembered[id(subject)][1]
        return result

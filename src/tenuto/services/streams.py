"""The count of open event streams, which the API, A2A and the console share."""

from collections.abc import Iterator
from contextlib import contextmanager

from tenuto.model.errors import OverloadedError
from tenuto.model.limits import LIMITS


class Streams:
    def __init__(self) -> None:
        self.open = 0

    @contextmanager
    def one_more(self) -> Iterator[None]:
        if self.open >= LIMITS.streams:
            raise OverloadedError(
                f"The server has its limit of {LIMITS.streams} streams open (--max-streams)"
            )
        self.open += 1
        try:
            yield
        finally:
            self.open -= 1

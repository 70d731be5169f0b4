"""Keeping the garbage collector out of the way of a process that runs for long."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 50_000


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What they make is never looked through. Later work leaves few cycles, so looks are rare."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        gc.enable()

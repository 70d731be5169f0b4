"""Workflows as plain functions, which every engine runs unchanged. Standard library only.

A function takes `step`, the run's id and its prompt, and returns text. `await step(f, *arguments)`
makes one durable call of `f`, which must be in `STEPS`. A peer's option `function` names the one
that its client runs.
"""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

Step = Callable[..., Awaitable[Any]]

_calls: Counter[str] = Counter()


async def add(id: str, total: int, n: int) -> int:
    _calls[id] += 1
    return total + n


async def summing(step: Step, id: str, prompt: str) -> str:
    """Each step needs the result of the one before."""
    total = 0
    for n in range(1, int(prompt) + 1):
        total = await step(add, id, total, n)
    return f"{total} in {_calls[id]} calls"


def sum_after(steps: int) -> str:
    """What `summing` returns if each step ran exactly once."""
    return f"{steps * (steps + 1) // 2} in {steps} calls"


FUNCTIONS = {"summing": summing}
STEPS = [add]

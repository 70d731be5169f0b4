"""Samples that are taken in turns, so that a busy spell of the machine falls on every peer."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from statistics import median

Sampler = Callable[[], Awaitable[dict[str, float]]]


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float

    def __str__(self) -> str:
        digits = ",.0f" if self.median >= 100 else ".3g"
        return f"{self.median:{digits}} ({self.least:{digits}} to {self.most:{digits}})"


async def in_turns(samplers: dict[str, Sampler], rounds: int) -> dict[str, dict[str, Spread]]:
    """By figure and then by sampler. Each round begins with the next sampler."""
    names = list(samplers)
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for round in range(rounds):
        first = round % len(names)
        for name in names[first:] + names[:first]:
            for figure, value in (await samplers[name]()).items():
                samples[figure][name].append(value)
    return {
        figure: {name: Spread(median(found), min(found), max(found)) for name, found in row.items()}
        for figure, row in samples.items()
    }

"""What a task definition's limits allow. A limit of N is N numbered slots, each with one holder."""

from typing import NamedTuple

CONCURRENCY = "concurrentExecLimit"
RATE = "rateLimitPerFrequency"


class Limit(NamedTuple):
    name: str  # of the task definition
    setting: str
    most: int
    window_ms: int = 0  # how long a slot stays taken; 0 is for as long as its task is in progress


class Slot(NamedTuple):
    limit: Limit
    number: int


Limits = tuple[Limit, ...]
Permit = tuple[Slot, ...]  # a slot under each of a task's limits

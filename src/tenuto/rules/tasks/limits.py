"""Concurrency and rate limits. A limited task waits in its queue until it is given a permit."""

from tenuto.model.records import TaskRecord
from tenuto.model.slots import CONCURRENCY, RATE, Limit, Limits, Permit


def limits_of(task: TaskRecord) -> Limits:
    policy = task.policy
    if policy is None or not (policy.concurrent_exec_limit or policy.rate_limit_per_frequency):
        return ()
    window_ms = policy.rate_limit_frequency_in_seconds * 1000
    both = (
        Limit(task.name, CONCURRENCY, policy.concurrent_exec_limit),
        Limit(task.name, RATE, policy.rate_limit_per_frequency if window_ms else 0, window_ms),
    )
    return tuple(limit for limit in both if limit.most)


def admits(permit: Permit, task: TaskRecord) -> bool:
    return tuple(slot.limit for slot in permit) == limits_of(task)

"""Concurrency and rate limits. A limited task waits in its queue until it is given a permit."""

from msgspec.structs import replace

from tenuto.model.budgets import HELD_BY
from tenuto.model.definitions import CONCURRENCY, RATE, Limit, Limits, Permit, TaskDef
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, MODEL_TYPES


def follow_definition(task: TaskRecord, defined: TaskDef | None) -> None:
    """Put a task under the definition that is registered for its name, whoever made the task."""
    if defined is None or limits_of(task):
        return
    if task.policy is None:  # a tool that is made once must not gain a definition's three retries
        retries = defined.retry_count if task.type == LLM_CHAT_COMPLETE else 0
        task.policy = replace(defined, retry_count=retries)
    else:
        task.policy = replace(
            task.policy,
            concurrent_exec_limit=defined.concurrent_exec_limit,
            rate_limit_per_frequency=defined.rate_limit_per_frequency,
            rate_limit_frequency_in_seconds=defined.rate_limit_frequency_in_seconds,
        )


def limits_of(task: TaskRecord) -> Limits:
    policy = task.policy
    if policy is None or not (policy.concurrent_exec_limit or policy.rate_limit_per_frequency):
        return ()
    window_ms = policy.rate_limit_frequency_in_seconds * 1000
    both = (
        Limit(task.def_name, CONCURRENCY, policy.concurrent_exec_limit),
        Limit(task.def_name, RATE, policy.rate_limit_per_frequency if window_ms else 0, window_ms),
    )
    return tuple(limit for limit in both if limit.most)


def lends_slot(task: TaskRecord) -> bool:
    """A call that waits for a budget's top-up must not hold up other runs. It then queues again."""
    return task.type in MODEL_TYPES and HELD_BY in task.output and bool(limits_of(task))


def admits(permit: Permit, task: TaskRecord) -> bool:
    return tuple(slot.limit for slot in permit) == limits_of(task)

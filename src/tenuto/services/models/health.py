"""What a node has learned of its models, so that runs with a fallback do not each try a dead one.

A call to a model that is down fails unsent, and its run's rules move on. Now and then one call is
let through, and a reply ends the outage.
"""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from tenuto.model.fallbacks import (
    HAS_FALLBACK,
    LONGEST_RATE_WAIT_SECONDS,
    OPENING_TOKENS,
    OUT_OF_CREDIT,
    RATE_LIMITED,
    SKIPPED,
)
from tenuto.model.handlers import Context, Handler
from tenuto.model.pacing import QUEUE_AGAIN
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.usage import tokens_in
from tenuto.services.spending.usage import model_of

_LONGEST_REST_SECONDS = 30
# A dead model fails quickly. So a burst starts small, and doubles while its calls stay open.
_FIRST_CALLS = 8
_QUICK_FAILURE_SECONDS = 0.25
# A fast model's calls never stay open, so it also has room for its average replies a second.
_AVERAGE_SECONDS = 10


@dataclass
class _Outage:
    failure: TaskResult
    tries: int
    next_try: float


@dataclass
class _Health:
    outage: _Outage | None = None
    callers: int = 0
    sent: dict[object, float] = field(default_factory=dict)  # when each open call began
    answered: deque[float] = field(default_factory=deque)  # when the latest replies came
    line: asyncio.Lock = field(default_factory=asyncio.Lock)
    call_ended: asyncio.Event = field(default_factory=asyncio.Event)

    def replies_a_second(self) -> int:
        while self.answered and self.answered[0] < time.monotonic() - _AVERAGE_SECONDS:
            self.answered.popleft()
        return len(self.answered) // _AVERAGE_SECONDS


class HealthChecked:
    def __init__(self, model_call: Handler) -> None:
        self._model_call = model_call
        self._models: dict[tuple[str, ...], _Health] = {}

    async def run(self, task: Task, context: Context) -> TaskResult:
        given = task.input_data
        if not given.get(HAS_FALLBACK):
            return await self._model_call.run(task, context)
        # One agent's own address or key says nothing of the model that others call.
        key = (model_of(given).lower(), given.get("baseUrl") or "", given.get("apiKeySecret") or "")
        health = self._models.setdefault(key, _Health())
        health.callers += 1
        try:
            await self._wait_for_room(health)
            outage = health.outage
            if outage and time.monotonic() < outage.next_try:
                return _skipped(task, outage.failure)
            return await self._send(task, context, health)
        finally:
            health.callers -= 1
            if not (health.callers or health.outage):
                del self._models[key]

    async def _wait_for_room(self, health: _Health) -> None:
        async with health.line:
            while not health.outage:
                since = time.monotonic() - _QUICK_FAILURE_SECONDS
                recent = [at for at in health.sent.values() if at > since]
                lasting = len(health.sent) - len(recent)
                if len(recent) < max(_FIRST_CALLS, lasting) + health.replies_a_second():
                    return
                health.call_ended.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(recent[0] - since):
                        await health.call_ended.wait()

    async def _send(self, task: Task, context: Context, health: _Health) -> TaskResult:
        call, outage = object(), health.outage
        health.sent[call] = time.monotonic()
        if outage:  # one try at a time, unless it hangs
            outage.next_try = time.monotonic() + _LONGEST_REST_SECONDS
        try:
            result = await self._model_call.run(task, context)
        finally:
            del health.sent[call]
            health.call_ended.set()
        if result.status is TaskStatus.COMPLETED:
            health.answered.append(time.monotonic())
        if health.outage is outage:  # or else the call is older than what is known
            health.outage = self._outage_after(result, outage) if _is_down(result) else None
        return result

    def _outage_after(self, failure: TaskResult, before: _Outage | None) -> _Outage:
        tries = before.tries if before else 0
        rest = max(min(1 << tries, _LONGEST_REST_SECONDS), failure.callback_after_seconds)
        return _Outage(failure, tries + 1, time.monotonic() + rest)


def _is_down(result: TaskResult) -> bool:
    """A refusal, or a reply that cannot be used, is about one request."""
    output = result.output_data
    if output.get(RATE_LIMITED) or output.get(QUEUE_AGAIN):
        return result.callback_after_seconds > LONGEST_RATE_WAIT_SECONDS
    if result.status is not TaskStatus.FAILED:
        return result.status is TaskStatus.TIMED_OUT or bool(output.get(OUT_OF_CREDIT))
    tokens = tokens_in(output)
    return tokens is None or (tokens.estimated and tokens.completion_tokens <= OPENING_TOKENS)


def _skipped(task: Task, failure: TaskResult) -> TaskResult:
    """The failure's own words stay out: they may quote another run's request."""
    model, unpaid = model_of(task.input_data), failure.output_data.get(OUT_OF_CREDIT)
    status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if unpaid else TaskStatus.FAILED
    reason = f"Not sent: {model} {'has no credit left' if unpaid else 'is down'}"
    return task.result(status, {SKIPPED: True}, reason)

"""Which of an agent's models takes a call next. Each gets an attempt of its own."""

from collections.abc import Iterator
from itertools import takewhile

from tenuto.model.chat import CONTEXT_TOO_LONG
from tenuto.model.fallbacks import (
    HAS_FALLBACK,
    LONGEST_RATE_WAIT_SECONDS,
    OUT_OF_CREDIT,
    RATE_LIMITED,
    SKIPPED,
)
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.tasks.retries import next_attempt, renew_key


def offer(run: AgentRun, task: TaskRecord) -> None:
    """Let a new call to the agent's own model go to the others too."""
    if run.agent.fallback_models and task.model == run.agent.config.model:
        task.input = task.input | {HAS_FALLBACK: True}


def attempts_at(run: AgentRun, task: TaskRecord) -> Iterator[TaskRecord]:
    """The latest first. An operator's retry gives the provider its whole allowance again."""
    yield task
    while task.retry_of and task.scheduled > run.execution.reopened:
        task = run.tasks[task.retry_of]
        yield task


def leaves_its_model(run: AgentRun, task: TaskRecord) -> bool:
    """Whether a call that got no reply is for another model to take."""
    output = task.output
    if not task.input.get(HAS_FALLBACK) or task.fatal or output.get(CONTEXT_TOO_LONG):
        return False
    if output.get(RATE_LIMITED):
        *_, first = takewhile(lambda each: each.model == task.model, attempts_at(run, task))
        wait_ms = run.now - first.ended + task.callback_seconds * 1000
        return wait_ms > LONGEST_RATE_WAIT_SECONDS * 1000
    if task.status is not TaskStatus.FAILED_WITH_TERMINAL_ERROR:
        return True
    if output.get(OUT_OF_CREDIT) or output.get(SKIPPED):
        return True
    # The first model's refusal is a mistake to report, unless another's reply may be to blame.
    return any(
        each.input.get(HAS_FALLBACK) and each.model != run.agent.config.model
        for each in run.tasks.values()
        if each is task or each.reply is not None
    )


def following(run: AgentRun, task: TaskRecord) -> str | None:
    models = run.agent.models
    return next(iter(models[models.index(task.model) + 1 :]), None)


def last_tries(run: AgentRun, task: TaskRecord) -> dict[str, TaskRecord]:
    """Each model's latest attempt at the call."""
    return {each.model: each for each in reversed(list(attempts_at(run, task)))}


def attempt_on(run: AgentRun, failed: TaskRecord, model: str, delay_ms: int = 0) -> TaskRecord:
    """The same request for another model, for the caller to `schedule`."""
    task = next_attempt(run, failed, delay_ms)
    # The agent's own address and key must not carry over.
    elsewhere = {"baseUrl": "", "apiKeySecret": ""} if run.agent.config.base_url else {}
    address = {key: value for key, value in run.agent.model_address(model).items() if value}
    task.model, task.input = model, task.input | elsewhere | address
    renew_key(run, task)  # a gateway may answer a key that it has seen with the same failure
    return task

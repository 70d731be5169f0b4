"""What a run did, read from its recording. An original and a candidate's run are read alike."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tenuto.model.budgets import Prices
from tenuto.model.chat import ChatReply
from tenuto.model.codec import Json
from tenuto.model.recordings import RecordedRun, RecordedTask, Recording
from tenuto.model.tasks import LLM_CHAT_COMPLETE
from tenuto.model.usage import tokens_in
from tenuto.model.wire import convert
from tenuto.python.errors import RunError, check_answered
from tenuto.services.spending.model_table import cost_of
from tenuto.services.spending.usage import model_of


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"{self.name}({json.dumps(self.arguments, sort_keys=True, ensure_ascii=False)})"


@dataclass
class Outcome:
    """One run, with its children. If it gave no answer, `error` says why."""

    run_id: str
    prompt: str
    answer: Any
    error: str
    calls: list[ToolCall]
    tokens: int
    cost: float | None  # None if a model has no known price
    seconds: float
    unrecorded: int = 0  # calls that got a stub or an error
    scores: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # by score

    def calls_not_in(self, other: "Outcome") -> list[str]:
        """Order does not count, since calls made at once have none. Repeats do."""
        return list((Counter(map(str, self.calls)) - Counter(map(str, other.calls))).elements())


async def outcome_of(recording: Recording) -> Outcome:
    root = recording.runs[0]
    output, error = root.outcome.get("output") or {}, ""
    try:
        check_answered(root.id, root.outcome["status"], "", output)
    except RunError as unanswered:
        error = str(unanswered).removeprefix(f"Run {root.id} ")
    tasks = [task for run in recording.runs for task in run.tasks]
    prices = {name: price for run in recording.runs[::-1] for name, price in _prices(run).items()}
    tokens, costs = 0, []
    for task in tasks:
        if task.type == LLM_CHAT_COMPLETE and task.request and task.answer:
            used = tokens_in(task.answer.output)
            if used and used.total:
                tokens += used.total
                model = model_of(task.request["input"])
                costs.append(await cost_of(model, prices, used, task.answer.time))
    ended = max((task.answer.time for task in tasks if task.answer), default=root.created)
    return Outcome(
        run_id=root.id,
        prompt=root.input.get("prompt", ""),
        answer=None if error else output.get("result"),
        error=error,
        calls=[call for task in tasks for call in _calls(task)],
        tokens=tokens,
        cost=total_cost(costs),
        seconds=(ended - root.created) / 1000,
    )


def total_cost(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(cost or 0 for cost in costs)


def setting(config: Json, name: str) -> Any:
    """The official SDK can send our own settings only under `metadata.tenuto`."""
    return config.get(name) or ((config.get("metadata") or {}).get("tenuto") or {}).get(name)


def _prices(run: RecordedRun) -> Prices:
    prices: Prices = convert(setting(run.definition, "prices") or {}, Prices)
    return prices


def _calls(task: RecordedTask) -> Iterator[ToolCall]:
    if task.type != LLM_CHAT_COMPLETE or not task.answer or "reply" not in task.answer.output:
        return
    for call in convert(task.answer.output["reply"], ChatReply).message.tool_calls or ():
        try:
            yield ToolCall(call.name, json.loads(call.arguments))
        except ValueError:  # a model may send any text
            yield ToolCall(call.name, call.arguments)

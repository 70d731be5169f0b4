"""Which model calls a commit brings to an end. Stored tasks tell which were noted before."""

from collections.abc import Iterable

from tenuto.model.budgets import HELD_BY, NOT_SENT
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import MODEL_TYPES, UNFINISHED, TaskStatus
from tenuto.model.totals import ModelCall
from tenuto.model.usage import Tokens, tokens_in, unanswered
from tenuto.rules.tasks.run import Run

_CUT_OFF = (TaskStatus.CANCELED, TaskStatus.TIMED_OUT)


def calls_a_model(task: TaskRecord) -> bool:
    """All that a passthrough agent's worker does counts as one call."""
    return bool(task.model) or task.type in MODEL_TYPES


def model_behind(task: TaskRecord) -> str:
    return task.model or f"{task.input.get('llmProvider')}/{task.input.get('model')}"


class CallCounter:
    def __init__(self, stored: Iterable[TaskRecord]) -> None:
        self._seen: dict[int, tuple[int, bool]] = {}  # by seq: claims lost, and whether it ended
        self._models: set[str] = set()
        for task in filter(_was_handed_out, stored):
            ended = task.status not in UNFINISHED
            self._seen[task.seq] = task.claims_lost, ended
            if task.claims_lost or (ended and _was_sent(task)):
                self._models.add(model_behind(task))

    def new_calls(self, run: Run, changed: Iterable[TaskRecord]) -> list[ModelCall]:
        """A task makes one call for each server that dies with it, and then its last."""
        calls = []
        for task in filter(_was_handed_out, changed):
            lost, had_ended = self._seen.get(task.seq, (0, False))
            ended = task.status not in UNFINISHED
            self._seen[task.seq] = task.claims_lost, ended
            if run.environment.has_handler(task.type) and not task.domain:
                calls += [self._call(run, task, None) for _ in range(lost, task.claims_lost)]
            if ended and not had_ended and _was_sent(task):
                calls.append(call := self._call(run, task, tokens_in(task.output)))
                if task.status in _CUT_OFF and call.tokens.estimated and run.execution.budgets:
                    call.budget_owner, call.task_id = run.execution.budgets[-1], task.id
        return calls

    def _call(self, run: Run, task: TaskRecord, tokens: Tokens | None) -> ModelCall:
        model, execution = model_behind(task), run.execution
        tokens = tokens or unanswered(run.task_input(task))
        call = ModelCall(run.now, execution.name, model, tokens, execution.prices.get(model))
        call.first_of_run, call.first_of_model = not self._models, model not in self._models
        self._models.add(model)
        return call


def _was_handed_out(task: TaskRecord) -> bool:
    return calls_a_model(task) and task.poll_count > 0 and not task.is_stand_in


def _was_sent(task: TaskRecord) -> bool:
    """Of a task that has ended."""
    if tokens_in(task.output) is not None:
        return True
    if NOT_SENT in task.output or HELD_BY in task.output:
        return False
    return task.status in _CUT_OFF or task.executor is Executor.WORKER

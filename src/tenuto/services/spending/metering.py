"""What stands before a model call: the model's context window, and the budgets over its run."""

from functools import partial

from tenuto.engine.engine import Engine
from tenuto.engine.hints import stepped
from tenuto.model.budgets import HELD_BY
from tenuto.model.chat import CONTEXT_TOO_LONG, CONTEXT_WINDOW, WINDOW_NEEDED, ChatReply
from tenuto.model.codec import Json
from tenuto.model.handlers import Context, Handler, invoke
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.rules.agents import budgets
from tenuto.rules.agents.budgets import Admission
from tenuto.services.spending.model_table import context_window_of, cost_of
from tenuto.services.spending.usage import model_of, unpriced

_LOOK_SECONDS = 30  # a hint tells of a top-up. This only bounds the wait if it is lost


class Metered:
    def __init__(self, engine: Engine, model_call: Handler) -> None:
        self._engine = engine
        self._model_call = model_call
        self._windows: dict[str, int | None] = {}  # by model

    async def run(self, task: Task, context: Context) -> TaskResult:
        if needed := task.input_data.get(WINDOW_NEEDED):
            window = await self._window_of(model_of(task.input_data))
            if window and window < needed:
                output = {CONTEXT_TOO_LONG: True, CONTEXT_WINDOW: window}
                return _unsent(task, f"Near the model's limit of {window} tokens", output)
        if task.budgets:
            return await self._within(task.budgets, task, context)
        return await self._model_call.run(task, context)

    async def _window_of(self, model: str) -> int | None:
        """A long conversation asks at every turn, and the table is a thread away."""
        if model not in self._windows:
            self._windows[model] = await context_window_of(model)
        return self._windows[model]

    async def _within(self, keepers: list[str], task: Task, context: Context) -> TaskResult:
        engine, model = self._engine, model_of(task.input_data)
        prices = await engine.deliver(task.workflow_instance_id, lambda run: run.execution.prices)
        cost = partial(cost_of, model, prices or {}, at_ms=engine.store.now())
        priced = any([await engine.deliver(keeper, budgets.limits_money) for keeper in keepers])
        if priced and await cost(0, 0) is None:
            return _unsent(task, unpriced(model))
        for keeper in keepers:
            admission = await self._admission(keeper, task, context)
            if admission is Admission.HELD:  # the server is closing, and the claim will pass on
                return task.result(TaskStatus.IN_PROGRESS, task.output_data)
            if admission is not Admission.GRANTED:
                return _unsent(task, f"The budget of run {keeper} allows no more model calls")

        result = await invoke(self._model_call, task, context)
        tokens = _tokens_in(result.output_data)
        charge = partial(
            budgets.charge,
            task_id=task.task_id,
            attempt=task.poll_count,
            tokens=sum(tokens),
            cost=(await cost(*tokens) or 0) if priced else 0,
        )
        for keeper in keepers:
            await engine.deliver(keeper, charge)
        return result

    async def _admission(self, keeper: str, task: Task, context: Context) -> Admission | None:
        admit = partial(budgets.admit, task_id=task.task_id, attempt=task.poll_count)
        held = {HELD_BY: keeper}
        with self._engine.hints.watch(stepped(keeper)) as watch:
            while (admission := await self._engine.deliver(keeper, admit)) is Admission.HELD:
                if task.output_data != held:
                    await context.checkpoint(held)
                if not await watch.wait(_LOOK_SECONDS):
                    break
        return admission


def _unsent(task: Task, reason: str, output: Json | None = None) -> TaskResult:
    return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, output or {}, reason)


def _tokens_in(output: Json) -> tuple[int, int]:
    """An agent's call gives its whole reply, and a workflow's the counts."""
    if isinstance(reply := output.get("reply"), ChatReply):
        return reply.prompt_tokens, reply.completion_tokens
    return output.get("promptTokens", 0), output.get("completionTokens", 0)

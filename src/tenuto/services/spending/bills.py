"""One request to a model, charged to every budget over its run."""

from collections.abc import Callable
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.budgets import Prices
from tenuto.model.tasks import Task
from tenuto.model.usage import Tokens, unanswered
from tenuto.rules.agents import budgets
from tenuto.rules.tasks.run import Run
from tenuto.services.spending.model_table import cost_of
from tenuto.services.spending.usage import unpriced


class RefusedError(Exception):
    """A budget refuses the call."""


class Bill:
    def __init__(self, engine: Engine, task: Task, model: str, prices: Prices) -> None:
        self._engine, self._model, self._prices = engine, model, prices
        self._owners = task.budgets or []
        self._request = budgets.Request(task.task_id, task.poll_count, task.retried_task_id or "")
        self._limits_money: bool | None = None
        self.estimate = unanswered(task.input_data)

    async def enter(self) -> str | None:
        """Reserve the call in every budget, or in none. Returns the run that holds it, if any."""
        estimate = await self._amounts(self.estimate)
        admit = partial(budgets.admit, request=self._request, estimate=estimate)
        for index, owner in enumerate(self._owners):
            clearance = await self._engine.apply_with_retry(owner, admit)
            if clearance is budgets.Clearance.GRANTED:
                continue
            await self._in_each(budgets.withdraw, self._owners[:index])
            if clearance is budgets.Clearance.HELD:
                return owner
            if clearance is None:
                raise RefusedError(f"Run {owner}, which kept the budget over this one, is gone")
            raise RefusedError(f"The budget of run {owner} allows no more model calls")
        return None

    async def withdraw(self) -> None:
        """The call was never sent."""
        await self._in_each(budgets.withdraw, self._owners)

    async def charge(self, tokens: Tokens) -> None:
        amounts = await self._amounts(tokens)
        await self._in_each(partial(budgets.charge, amounts=amounts), self._owners)

    async def give_up(self) -> None:
        """The call was sent, and nobody will read its reply."""
        await self._in_each(budgets.give_up, self._owners)

    async def _in_each(
        self, command: Callable[[Run, budgets.Request], None], owners: list[str]
    ) -> None:
        for owner in owners:
            await self._engine.apply_with_retry(owner, lambda run: command(run, self._request))

    async def _amounts(self, tokens: Tokens) -> budgets.Amounts:
        engine = self._engine
        if self._limits_money is None:
            limits = [
                await engine.apply_with_retry(each, budgets.limits_money) for each in self._owners
            ]
            self._limits_money = any(limits)
        if not self._limits_money:
            return {"maxTokens": tokens.total}
        cost = await cost_of(self._model, self._prices, tokens, engine.store.now())
        if cost is None:
            raise RefusedError(unpriced(self._model))
        return {"maxTokens": tokens.total, "maxCost": cost}

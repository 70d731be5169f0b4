"""A budget over all the runs that have a label, for a day or a month."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.model.totals import LabelBudget, day_of
from tenuto.model.usage import Tokens
from tenuto.rules.agents import budgets
from tenuto.rules.tasks.run import Run
from tenuto.services.spending.bills import RefusedError
from tenuto.services.spending.model_table import cost_of
from tenuto.services.spending.totals import PER_DOLLAR, Totals
from tenuto.services.spending.usage import unpriced
from tenuto.store import label_budgets as stored
from tenuto.store import usage
from tenuto.store.protocol import Store

T = TypeVar("T")

_CALLS = "maxModelCalls"


class _Standing(NamedTuple):
    limits: budgets.Amounts  # with their top-ups
    spent: budgets.Amounts


class LabelBudgets:
    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._totals = Totals(engine)

    async def put(self, name: str, value: str, budget: LabelBudget) -> None:
        await stored.put(self._store, name, value, budget)

    async def delete(self, name: str, value: str) -> None:
        if not await stored.delete(self._store, name, value):
            raise NotFoundError(f"The label {name}={value} has no budget")

    async def all(self) -> list[Json]:
        await self._totals.catch_up()
        return [
            {"name": each.name, "value": each.value, **msgspec.to_builtins(each.budget)}
            | {"period": each.budget.period, "onLimit": each.budget.on_limit}
            | (await _standing(self._store, each))._asdict()
            for each in await stored.read(self._store)
        ]


class LabelBill:
    """One request to a model, under the budgets of its run's labels."""

    def __init__(self, engine: Engine, run_id: str, labels: Mapping[str, str], model: str) -> None:
        self._engine, self._store = engine, engine.store
        self._run_id, self._labels, self._model = run_id, labels, model
        self._taken: list[tuple[stored.Stored, str]] = []

    async def enter(self) -> bool:
        """False while the call must wait for a person. Raises `RefusedError`."""
        found = await stored.read(self._store, self._labels)
        if found:
            await Totals(self._engine).catch_up()
        for each in found:
            await self._require_price(each)
            await self._store_top_ups(each)
            if shortfall := await self._take(each):
                await self.withdraw()
                ask = partial(budgets.ask_for_label, shortfall=shortfall)
                if each.budget.on_limit == "ask" and await self._apply(ask):
                    return False
                raise RefusedError(shortfall.reason)
        return True

    async def stop_asking(self) -> None:
        """There is room again, from another run's top-up, a higher limit or a new period."""
        await self._apply(budgets.stop_asking_for_label)

    async def withdraw(self) -> None:
        """The call was never sent."""
        while self._taken:
            await stored.return_call(self._store, *self._taken.pop())

    async def _apply(self, command: Callable[[Run], T]) -> T | None:
        return await self._engine.apply_with_retry(self._run_id, command)

    async def _require_price(self, each: stored.Stored) -> None:
        if each.budget.max_cost is not None:
            prices = await self._apply(lambda run: run.execution.prices) or {}
            if await cost_of(self._model, prices, Tokens(), self._store.now()) is None:
                raise RefusedError(f"{each.name}={each.value}: {unpriced(self._model)}")

    async def _store_top_ups(self, each: stored.Stored) -> None:
        """An answer is committed with its run, and reaches the label from there, once."""
        if each.budget.on_limit == "ask":
            period = _period(self._store, each)
            given = partial(budgets.label_top_ups, account=_account(each, period))
            if answers := await self._apply(given):
                for pause in answers.keys() - await stored.top_ups(self._store, each, period):
                    await stored.top_up(self._store, each, period, pause, answers[pause])

    async def _take(self, each: stored.Stored) -> budgets.Shortfall | None:
        period = _period(self._store, each)
        limits, spent = await _standing(self._store, each)
        if _CALLS in limits and not budgets.used_up(limits, spent):
            counted, most = (await _sums(self._store, each)).calls, math.ceil(limits[_CALLS])
            if await stored.take_call(self._store, each, period, counted, most):
                self._taken.append((each, period))
            else:
                spent[_CALLS] = limits[_CALLS]
        if not (over := budgets.used_up(limits, spent)):
            return None
        whose = f"{each.name}={each.value} for {period}"
        reason = f"The budget of {whose} is used up: {'; '.join(over)}."
        return budgets.Shortfall(_account(each, period), reason, each.budget.limits, limits, spent)


def _account(each: stored.Stored, period: str) -> str:
    return f"{each.name}={each.value} {period}"


def _period(store: Store, each: stored.Stored) -> str:
    today = day_of(store.now()).isoformat()
    return today if each.budget.period == "day" else today[:7]


async def _sums(store: Store, each: stored.Stored) -> usage.Sums:
    today = day_of(store.now())
    found = await usage.sums(store, each.budget.start(today), today, {each.name: each.value})
    return found.get("", usage.Sums())


async def _standing(store: Store, each: stored.Stored) -> _Standing:
    """A call whose usage is unknown counts as its estimate."""
    sums, period, limits = await _sums(store, each), _period(store, each), each.budget.limits
    for amounts in (await stored.top_ups(store, each, period)).values():
        limits = {name: round(limit + amounts.get(name, 0), 10) for name, limit in limits.items()}
    spent = {
        "maxTokens": sums.prompt_tokens + sums.completion_tokens + sums.estimated_tokens,
        "maxCost": (sums.cost + sums.estimated_cost) / PER_DOLLAR,
        _CALLS: max(sums.calls, each.calls if each.period == period else 0),
    }
    return _Standing(limits, {name: spent[name] for name in limits})

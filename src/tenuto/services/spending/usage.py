"""What runs have spent on models. Calls are priced when someone asks, so no call waits for that."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.model.budgets import Budget, Prices
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import MODEL_TYPES
from tenuto.rules.agents import budgets
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.teams import children
from tenuto.rules.tasks.run import Run
from tenuto.services.agents.views import usage_view
from tenuto.services.spending.model_table import cost_of


class _Call(NamedTuple):
    task: Json
    model: str
    prompt_tokens: int
    completion_tokens: int
    ended: int


class _Account(NamedTuple):
    run: Json
    prices: Prices
    calls: list[_Call]
    below: list[str]


class Usage:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def report(self, execution_id: str) -> Json:
        """Each model call of a run and of the runs below it, with the totals of each and of all."""
        accounts = [await self._engine.read(execution_id, _account)]
        seen = {execution_id}
        for account in accounts:  # which grows on the way
            for child_id in account.below:
                if child_id not in seen:
                    seen.add(child_id)
                    with suppress(NotFoundError):  # it has yet to start, was removed, or is remote
                        accounts.append(await self._engine.read(child_id, _account))
        runs = []
        for account in accounts:
            tasks = [await _priced(call, account.prices) for call in account.calls]
            runs.append(account.run | _total(tasks) | {"tasks": tasks})
        return _total([task for run in runs for task in run["tasks"]]) | {"runs": runs}


def model_of(given: Json) -> str:
    return f"{given.get('llmProvider')}/{given.get('model')}"


def unpriced(model: str) -> str:
    return f"`maxCost` needs the price of '{model}', and none is known: give one in `prices`"


async def require_prices(agent: Agent, budget: Budget | None, now: int) -> None:
    """Before a start, so that nothing is paid for on the way to a model that cannot be priced."""
    for model, prices in _under_money_limits(agent, budget or agent.budget, {}):
        if await cost_of(model, prices, 0, 0, now) is None:
            raise InvalidError(unpriced(model))


def _under_money_limits(
    agent: Agent, budget: Budget | None, inherited: Prices
) -> Iterator[tuple[str, Prices]]:
    prices = agent.prices | inherited
    limited = budget is not None and budget.max_cost is not None
    if limited:
        models = {agent.config.model, *(each.model for each in agent.config.all_guardrails)}
        yield from ((model, prices) for model in sorted(filter(None, models)))
    for child in agent.children.values():
        if child.config and (limited or "maxCost" in str(child.config)):  # compiling is not free
            below = Agent(child.config)
            yield from _under_money_limits(below, budget if limited else below.budget, prices)


def _account(run: Run) -> _Account:
    execution, tasks = run.execution, run.tasks.values()
    about: Json = {"executionId": run.id, "name": execution.name}
    if execution.ledger:
        about["budget"] = budgets.standing(execution.ledger)
    model_tasks = (t for t in tasks if t.type in MODEL_TYPES)
    calls = [_call(run, task) for task in model_tasks if "promptTokens" in task.output]
    started = [task.sub_workflow_id for task in tasks if task.sub_workflow_id]
    return _Account(about, execution.prices, calls, children.ids_of(run) + started)


def _call(run: Run, task: TaskRecord) -> _Call:
    model = model_of(task.input)
    if isinstance(run, AgentRun) and not task.duty:  # a turn's input is not stored
        model = run.agent.config.model
    tokens = task.output["promptTokens"], task.output.get("completionTokens", 0)
    return _Call({"taskId": task.id, "referenceTaskName": task.ref}, model, *tokens, task.ended)


async def _priced(call: _Call, prices: Prices) -> Json:
    tokens = call.prompt_tokens, call.completion_tokens
    cost = await cost_of(call.model, prices, *tokens, call.ended)
    return call.task | {"model": call.model, **usage_view(*tokens), "cost": cost}


def _total(tasks: list[Json]) -> Json:
    """The cost is unknown if that of any call is."""
    tokens = (sum(task[kind] for task in tasks) for kind in ("promptTokens", "completionTokens"))
    costs = [task["cost"] for task in tasks]
    cost = None if None in costs else round(sum(costs), 10)
    return usage_view(*tokens) | {"modelCalls": len(tasks), "cost": cost}

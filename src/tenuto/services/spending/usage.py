"""What runs have spent on models. Calls are priced when someone asks, so no call waits for that."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.model.budgets import NOT_SENT, Budget, Prices
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.scopes import current_scope
from tenuto.model.tasks import START_WORKFLOW, UNFINISHED, TaskStatus
from tenuto.model.usage import Tokens, tokens_in, unanswered
from tenuto.rules.agents import Agent, budgets, children
from tenuto.rules.tasks.model_calls import calls_a_model, model_behind
from tenuto.rules.tasks.run import Run
from tenuto.services.agents.views import usage_view
from tenuto.services.spending.model_table import cost_of

_COUNTS = (*usage_view(0, 0), "cacheReadTokens", "cacheWriteTokens", "reasoningTokens")
_ACCOUNTS_KEPT = 2000


class _Call(NamedTuple):
    task: Json
    model: str
    tokens: Tokens
    ended: int
    # Its task was ended from outside, perhaps before a budget had let it through.
    cut_off: bool = False


class _Account(NamedTuple):
    run: Json
    prices: Prices
    calls: list[_Call]
    below: list[str]
    budgets: list[str]


class Usage:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: dict[str, tuple[object, _Account]] = {}

    async def report(self, execution_id: str, polled: bool = False) -> Json:
        """Each model call of a run and of the runs below it, with the totals of each and of all.

        For a report that is `polled`, a run is loaded again only once it has changed.
        """
        read = self._read_if_changed if polled else self._read
        accounts = [await read(execution_id)]
        seen = {execution_id}
        for account in accounts:  # which grows on the way
            for child_id in account.below:
                if child_id not in seen:
                    seen.add(child_id)
                    with suppress(NotFoundError):  # it has yet to start, was removed, or is remote
                        accounts.append(await read(child_id))
        runs = []
        for account in accounts:
            tasks = [await _priced(call, account.prices) for call in await self._made(account)]
            runs.append(account.run | _total(tasks) | {"tasks": tasks})
        return _total([task for run in runs for task in run["tasks"]]) | {"runs": runs}

    async def _read(self, execution_id: str) -> _Account:
        return await self._engine.read(execution_id, _account)

    async def _read_if_changed(self, execution_id: str) -> _Account:
        statement = "SELECT created, revision FROM executions WHERE id = $1"
        rows = await self._engine.store.select(statement, execution_id)
        version = [tuple(row) for row in rows], current_scope.get()
        if (kept := self._kept.get(execution_id)) and kept[0] == version:
            return kept[1]
        account = await self._read(execution_id)
        if len(self._kept) >= _ACCOUNTS_KEPT:
            self._kept.clear()
        self._kept[execution_id] = version, account
        return account

    async def _made(self, account: _Account) -> list[_Call]:
        """Without the calls that a budget held to the end. The outermost budget knows which."""
        if account.budgets and any(call.cut_off for call in account.calls):
            with suppress(NotFoundError):
                sent = await self._engine.read(account.budgets[-1], budgets.unanswered_calls)
                return [c for c in account.calls if not c.cut_off or c.task["taskId"] in sent]
        return account.calls


def model_of(given: Json) -> str:
    return f"{given.get('llmProvider')}/{given.get('model')}"


def unpriced(model: str) -> str:
    return f"`maxCost` needs the price of '{model}', and none is known: give one in `prices`"


async def require_prices(agent: Agent, budget: Budget | None, now: int) -> None:
    """Before a start, so that nothing is paid for on the way to a model that cannot be priced."""
    for model, prices in _under_money_limits(agent, budget or agent.budget, {}):
        if await cost_of(model, prices, Tokens(), now) is None:
            raise InvalidError(unpriced(model))


def _under_money_limits(
    agent: Agent, budget: Budget | None, inherited: Prices
) -> Iterator[tuple[str, Prices]]:
    prices = agent.prices | inherited
    limited = budget is not None and budget.max_cost is not None
    if limited:
        models = {*agent.models, *(each.model for each in agent.config.all_guardrails)}
        yield from ((model, prices) for model in sorted(filter(None, models)))
    for child in agent.children.values():
        if child.config and (limited or "maxCost" in str(child.config)):  # compiling is not free
            below = Agent(child.config)
            yield from _under_money_limits(below, budget if limited else below.budget, prices)


def _account(run: Run) -> _Account:
    execution, tasks = run.execution, [t for t in run.tasks.values() if not t.is_stand_in]
    about: Json = {"executionId": run.id, "name": execution.name, "status": execution.status}
    if execution.budget_usage:
        about["budget"] = budgets.standing(execution.budget_usage)
    calls = [call for task in tasks if calls_a_model(task) for call in _calls(run, task)]
    below = children.ids_of(run) + [task.sub_workflow_id for task in tasks if task.sub_workflow_id]
    if execution.budgets or execution.root_id != run.id:
        starts = (task for task in tasks if task.type == START_WORKFLOW)
        below += [str(task.output["workflowId"]) for task in starts if "workflowId" in task.output]
    return _Account(about, execution.prices, calls, below, execution.budgets)


def _calls(run: Run, task: TaskRecord) -> Iterator[_Call]:
    """A task has made one call for each server that died with it, and then its last."""
    about = {"taskId": task.id, "referenceTaskName": task.ref}
    call = partial(_Call, about, model_behind(task), ended=task.ended or task.updated)
    if task.claims_lost and task.executor is Executor.HANDLER:
        yield from [call(unanswered(run.task_input(task)))] * task.claims_lost
    if (tokens := tokens_in(task.output)) is not None:
        yield call(tokens)
    elif task.poll_count and task.status not in UNFINISHED and NOT_SENT not in task.output:
        cut_off = task.status in (TaskStatus.CANCELED, TaskStatus.TIMED_OUT)
        if cut_off or task.executor is Executor.WORKER:
            yield call(unanswered(run.task_input(task)), cut_off=cut_off)


async def _priced(call: _Call, prices: Prices) -> Json:
    tokens = call.tokens
    counts = {
        **usage_view(tokens.prompt_tokens, tokens.completion_tokens),
        "cacheReadTokens": tokens.cache_read_tokens,
        "cacheWriteTokens": tokens.cache_write_tokens,
        "reasoningTokens": tokens.reasoning_tokens,
        "cost": await cost_of(call.model, prices, tokens, call.ended),
    }
    shown = dict.fromkeys(counts) | {"estimate": counts} if tokens.estimated else counts
    return call.task | {"model": call.model} | shown


def _total(tasks: list[Json]) -> Json:
    """The tokens are those that are known. The cost is unknown if that of any call is."""
    unknown = sum("estimate" in task for task in tasks)
    total = _sum(tasks) | {"modelCalls": len(tasks), "callsWithoutUsage": unknown}
    if unknown:
        total["estimate"] = _sum([task.get("estimate", task) for task in tasks])
    return total


def _sum(calls: list[Json]) -> Json:
    costs = [call["cost"] for call in calls]
    counts = {kind: sum(call[kind] or 0 for call in calls) for kind in _COUNTS}
    return counts | {"cost": None if None in costs else round(sum(costs), 10)}

"""Usage across runs. Calls are priced and added up apart from their commits, so none waits."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.scopes import current_scope
from tenuto.model.totals import BUILT_IN_GROUPS, ModelCall, UsageQuery, day_of
from tenuto.rules.agents import budgets
from tenuto.services.spending.model_table import listed_cost
from tenuto.store import usage
from tenuto.store.rows import Row
from tenuto.store.usage import Pending, Sums

PER_DOLLAR = 10**9
_BATCH = 200
_MOST_COST = 10**15  # of one call. A price may be any number, and sums must fit in 64 bits


class Totals:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store

    async def report(self, query: UsageQuery, having: Mapping[str, str]) -> Json:
        """Of the runs that have all the labels in `having`."""
        until = query.until or day_of(self._store.now())
        since = query.since or until.replace(day=1)
        if since > until:
            raise InvalidError(f"`since` is {since}, which is after `until`, {until}")
        await self.catch_up()
        scope = current_scope.get()
        # No run has an empty value, so a filter that contradicts the scope finds nothing.
        having = {**having, **{n: v if having.get(n, v) == v else "" for n, v in scope.items()}}
        by, over = query.group_by, (self._store, since, until, having)
        groups: dict[str | None, Sums] = {}
        if by in BUILT_IN_GROUPS:
            groups.update((await usage.sums(*over, by=by)).items())
            total = _sum(groups)
        else:
            if not (label := by.removeprefix("label:")):
                raise InvalidError("`groupBy` must be agent, model, day or a label's name")
            groups.update((await usage.sums(*over, label=label)).items())
            total = (await usage.sums(*over)).get("", Sums())
            if (rest := usage.added(total, _sum(groups), -1)).calls > 0:
                groups[None] = rest
        shown = [
            {"value": value} | _view(groups[value], of_model=by == "model")
            for value in sorted(groups, key=lambda value: (value is None, value))
        ]
        period = {"since": since.isoformat(), "until": until.isoformat()}
        return {"groupBy": by, **period, "groups": shown, "total": _view(total)}

    async def catch_up(self) -> None:
        """Add every call that has been committed to the totals."""
        while await self._add_batch() == _BATCH:
            pass

    async def keep_up(self) -> None:
        """So that a report finds little left to add. A few calls do not load the price table."""

        async def work(horizon: int) -> int:
            if await usage.has_pending(self._store, _BATCH):
                await self._add_batch()
                return 0
            return horizon + 4000

        await self._engine.run_due_work(work)

    async def _add_batch(self) -> int:
        found, made = await usage.pending(self._store, _BATCH), []
        for each in found:
            if await self._was_sent(each.call):
                made.append(each)
            else:
                await usage.discard(self._store, each.number)
        if made:
            await self._store.add_usage(await asyncio.to_thread(_priced, made))
        return len(found)

    async def _was_sent(self, call: ModelCall) -> bool:
        if call.budget_owner:
            scope = current_scope.set({})  # whoever catches up adds everyone's calls
            try:
                with suppress(NotFoundError):
                    sent = await self._engine.read(call.budget_owner, budgets.unanswered_calls)
                    return call.task_id in sent
            finally:
                current_scope.reset(scope)
        return True


def _priced(calls: list[Pending]) -> list[Row]:
    return [row for each in calls for row in usage.rows_of(each, _sums_of(each.call))]


def _sums_of(call: ModelCall) -> Sums:
    tokens = call.tokens
    dollars = call.price.of(tokens) if call.price else listed_cost(call.model, tokens, call.time)
    cost = min(round((dollars or 0) * PER_DOLLAR), _MOST_COST)
    prompt, completion = tokens.prompt_tokens, tokens.completion_tokens
    counts = int(call.first_of_run), int(call.first_of_model), 1
    sums = Sums(*counts, without_usage=int(tokens.estimated), without_price=int(dollars is None))
    if tokens.estimated:
        return sums._replace(estimated_tokens=prompt + completion, estimated_cost=cost)
    return sums._replace(prompt_tokens=prompt, completion_tokens=completion, cost=cost)


def _sum(groups: Mapping[str | None, Sums]) -> Sums:
    return Sums(*map(sum, zip(*groups.values(), strict=True)))


def _view(sums: Sums, of_model: bool = False) -> Json:
    """The tokens are those that are known. The cost is unknown if that of any call is."""
    return {
        "runs": sums.runs_of_model if of_model else sums.runs,
        "modelCalls": sums.calls,
        "promptTokens": sums.prompt_tokens,
        "completionTokens": sums.completion_tokens,
        "totalTokens": sums.prompt_tokens + sums.completion_tokens,
        "cost": None if sums.without_usage or sums.without_price else sums.cost / PER_DOLLAR,
        "knownCost": sums.cost / PER_DOLLAR,
        "callsWithoutUsage": sums.without_usage,
        "callsWithoutPrice": sums.without_price,
    }

"""One budget over many runs."""

from collections import Counter

from tenuto.model.budgets import Budget
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, TenutoError
from tenuto.model.wire import convert


class BudgetSpentError(TenutoError):
    def __init__(self) -> None:
        super().__init__("the budget is spent")


class Spending:
    """It counts runs that an earlier try began too, so an interruption renews no budget."""

    def __init__(self, budget: Budget | None) -> None:
        if budget and budget.on_limit != "fail":
            raise InvalidError("An evaluation asks nobody, so its budget's `on_limit` must be fail")
        self._limits = budget.limits if budget else {}
        self._by_run: dict[str, dict[str, float]] = {}

    def enter(self, run_id: str, usage: Json) -> None:
        total = usage.get("estimate", usage)
        self._by_run[run_id] = {
            "maxTokens": total["totalTokens"],
            "maxCost": total["cost"] or 0,
            "maxModelCalls": usage["modelCalls"],
        }

    def for_a_run(self, own: Budget | None) -> Budget | None:
        """What is left. A start's budget replaces the agent's own, so it keeps those limits."""
        spent: Counter[str] = Counter()
        for each in self._by_run.values():
            spent.update(each)
        left = {name: limit - spent[name] for name, limit in self._limits.items()}
        if any(amount <= 0 for amount in left.values()):
            raise BudgetSpentError
        for name, limit in (own.limits if own else {}).items():
            left[name] = min(limit, left.get(name, limit))
        return convert(left, Budget) if left else None


def was_cut_short(usage: Json, own: Budget | None) -> bool:
    """Whether a run failed at the evaluation's limit, and not at one of its agent's."""
    root = usage["runs"][0]
    if root["status"] != "FAILED" or "budget" not in root:
        return False
    limits, spent = root["budget"]["limits"], root["budget"]["spent"]
    reached = [name for name, limit in limits.items() if spent[name] >= limit]
    return bool(reached) and not any(own and own.limits.get(n) == limits[n] for n in reached)

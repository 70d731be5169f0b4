"""Usage across runs: a call as it is first noted, a question about totals, and a label's budget."""

from datetime import UTC, date, datetime
from typing import Literal

import msgspec

from tenuto.model.budgets import Budget, Price
from tenuto.model.usage import Tokens
from tenuto.model.wire import Wire

BUILT_IN_GROUPS = ("agent", "model", "day")


class ModelCall(msgspec.Struct, omit_defaults=True):
    """Stored in the commit that ends it, and kept until it is added to the totals."""

    time: int
    agent: str
    model: str
    tokens: Tokens
    price: Price | None = None  # the run's own, which beats the table
    first_of_run: bool = False
    first_of_model: bool = False  # in its run
    # Its task was ended from outside. The run that keeps its budget knows if it was sent.
    budget_owner: str = ""
    task_id: str = ""


class UsageQuery(Wire):
    group_by: str = "day"  # agent, model, day, or a label's name
    since: date | None = None  # the first of the month of `until`, if left out
    until: date | None = None  # included. Today, if left out


class LabelBudget(Budget):
    period: Literal["day", "month"] = "month"

    def start(self, today: date) -> date:
        return today if self.period == "day" else today.replace(day=1)


def day_of(epoch_ms: int) -> date:
    return datetime.fromtimestamp(epoch_ms / 1000, UTC).date()

"""A run that is the root of its own tree is still under the budgets of whatever started it."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.model.errors import NotFoundError
from tenuto.model.records import Execution, Rows


def inherit_budgets(run: Execution, starter: Execution) -> None:
    run.budgets, run.prices = run.budgets + starter.budgets, run.prices | starter.prices


async def under_budgets_of(
    engine: Engine, starter_id: str, first_rows: Callable[[], Rows]
) -> Callable[[], Rows]:
    with suppress(NotFoundError):  # the starter runs on another server
        starter = await engine.read(starter_id, lambda run: replace(run.execution))

        def rows() -> Rows:
            first = first_rows()
            inherit_budgets(first.execution, starter)
            return first

        return rows
    return first_rows

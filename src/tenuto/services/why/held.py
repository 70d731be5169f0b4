"""Why a model call has not been sent: a budget, perhaps of a run far above, awaits a top-up."""

from contextlib import suppress
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.model.causes import Cause, CauseKind
from tenuto.model.errors import NotFoundError
from tenuto.model.records import BudgetTopUp
from tenuto.rules.tasks.run import Run
from tenuto.services.why.waits import AWAITING_MODEL


class Hold(NamedTuple):
    keeper: str  # the run that was given the budget


async def of_hold(engine: Engine, hold: Hold) -> Cause:
    """A call keeps its mark after a top-up, so only the keeper knows if it is still held."""
    with suppress(NotFoundError):
        return await engine.read(hold.keeper, _awaited_top_up) or AWAITING_MODEL
    return AWAITING_MODEL


def _awaited_top_up(keeper: Run) -> Cause | None:
    for pause in keeper.open_pauses.values():
        if isinstance(pause.request, BudgetTopUp):
            return Cause(
                CauseKind.LIMIT,
                f"Held by a budget. {pause.question}",
                f"Answer it: POST /api/inbox/{pause.id}/answer",
                since=pause.opened,
                details={"setting": "budget", "executionId": keeper.id, "pauseId": pause.id},
            )
    return None

"""The runs that exist only for another, and so are removed with it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.errors import NotFoundError
from tenuto.model.tasks import AGENT
from tenuto.rules.agents import AgentRun
from tenuto.rules.tasks.run import Run

_CHILDREN = "SELECT id FROM executions WHERE parent_id = $1"


async def family_of(
    engine: Engine, execution_id: str, settle: Callable[[str], Awaitable[object]]
) -> list[str]:
    """The run and all below it. `settle` lets each finish cancelling what it began."""
    family = [execution_id]
    for id in family:  # which grows on the way
        with suppress(NotFoundError):  # another removal has taken it
            await settle(id)
            family += [child for (child,) in await engine.store.select(_CHILDREN, id)]
            for agent_id in (await engine.read(id, _agents_begun)).difference(family):
                with suppress(NotFoundError):  # it ran on another server
                    if await engine.read(agent_id, partial(_worked_only_for, id)):
                        family.append(agent_id)
    return family


def _agents_begun(run: Run) -> set[str]:
    """A task that is given a run's id only resumes it."""
    tasks = [task for task in run.tasks.values() if task.type == AGENT]
    begun = [task.output.get("executionId") for task in tasks if not task.input.get("executionId")]
    return {id for id in begun if isinstance(id, str)}


def _worked_only_for(workflow_id: str, run: Run) -> bool:
    """One that was left waiting is still somebody's to answer."""
    owner = run.state.owner if isinstance(run, AgentRun) else None
    return not run.is_live and owner is not None and owner.workflow_id == workflow_id

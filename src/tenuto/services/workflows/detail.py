"""A workflow's run at one moment, typed, for a page to draw."""

from copy import copy
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json
from tenuto.model.records import Execution
from tenuto.model.tasks import Task
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.run import WorkflowRun
from tenuto.services.views import task_list


class WorkflowDetail(NamedTuple):
    execution: Execution
    definition: Json
    input: Json
    tasks: list[Task]
    now: int


async def workflow_detail(engine: Engine, execution_id: str) -> WorkflowDetail | None:
    """None for an agent's run."""

    def look(run: Run) -> WorkflowDetail | None:
        if not isinstance(run, WorkflowRun):
            return None
        now = engine.store.now()
        return WorkflowDetail(copy(run.execution), run.plan.source, run.input, task_list(run), now)

    return await engine.read(execution_id, look)

"""The runs that a command also affects: those below a removed run, and above a reopened one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.model.errors import ConflictError, NotFoundError
from tenuto.model.records import Execution, TaskRecord
from tenuto.model.tasks import AGENT, SUB_WORKFLOW, SUCCESSFUL, UNFINISHED, TaskStatus
from tenuto.model.workflows import LIVE, WorkflowStatus
from tenuto.rules.agents import AgentRun, agent_retry
from tenuto.rules.tasks import commands
from tenuto.rules.tasks.children import child_id_of
from tenuto.rules.tasks.run import Run
from tenuto.services.workflows.workflows import Workflows

_CHILDREN = "SELECT id FROM executions WHERE parent_id = $1"
SETTLE_SECONDS = 5.0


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
    """A run that still waits for an answer is kept."""
    return not run.is_live and run.execution.owner_id == workflow_id


class Link(NamedTuple):
    """A run, and the task in which it waits or was waiting for a child."""

    parent: Execution
    task_id: str
    child_id: str


async def ended_parents(engine: Engine, execution_id: str) -> list[Link]:
    """Nearest first. Raises `ConflictError` if the run's result could reach nobody."""
    links: list[Link] = []
    child = await engine.read(execution_id, lambda run: replace(run.execution))
    while parent_id := child.parent_id or child.owner_id:
        try:
            await Workflows(engine).wait(parent_id, partial(_has_settled, child), SETTLE_SECONDS)
            link = await engine.read(parent_id, partial(_link, child))
        except NotFoundError:
            if child.parent_id:
                raise ConflictError(f"its parent {parent_id} was removed") from None
            break  # an AGENT task's run outlives its workflow, which may be on another server
        if link is None:
            break
        if link.parent.status not in LIVE:
            links.append(link)
        child = link.parent
    return links


def _has_settled(child: Execution, parent: Run) -> bool | None:
    """A parent takes a moment to hear of its child's end, and to cancel the others."""
    if not parent.is_live:
        return not commands.is_cancelling(parent) or None
    task = _task_for(child, parent)
    waits = task is not None and task.type == SUB_WORKFLOW and task.status in UNFINISHED
    return not waits or child.status in LIVE or None


def _link(child: Execution, parent: Run) -> Link | None:
    """None if no task waits for the child."""
    task = _task_for(child, parent)
    if task is not None and task.status in UNFINISHED:
        return Link(replace(parent.execution), task.id, child.id)
    if task is not None and not child.parent_id and task.status is TaskStatus.COMPLETED:
        return None  # the AGENT task has completed, so nothing waits for the run
    if parent.execution.status is WorkflowStatus.COMPLETED:
        raise ConflictError(f"{parent.id}, which it worked for, has completed")
    if parent.execution.status is WorkflowStatus.PAUSED:
        raise ConflictError(f"{parent.id}, which it worked for, is paused")
    if isinstance(parent, AgentRun) and parent.stopping:
        raise ConflictError(f"{parent.id}, which it worked for, was stopped")
    if task is None or parent.is_live or not _is_retried(parent, task):
        raise ConflictError(f"{parent.id}, which it worked for, has gone on without it")
    if commands.is_cancelling(parent):
        raise ConflictError(f"{parent.id}, which it worked for, is still cancelling what it began")
    return Link(replace(parent.execution), task.id, child.id)


def _task_for(child: Execution, parent: Run) -> TaskRecord | None:
    """The latest attempt at the task that began the child, unless that has another child."""
    owner = child.agent.owner if child.agent else None
    first = parent.by_id.get(child.parent_task_id or (owner.task_id if owner else ""))
    if first is None:
        return None
    task = parent.latest[first.ref]
    same = child_id_of(task) == child.id if child.parent_id else task.epoch == first.epoch
    return task if same else None


def _is_retried(parent: Run, task: TaskRecord) -> bool:
    if isinstance(parent, AgentRun):
        return agent_retry.is_tried_again(parent, task)
    return task.status not in SUCCESSFUL

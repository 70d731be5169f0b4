"""An operator's commands, on workflows and agent runs alike.

One that spans several runs reopens the innermost first. If it is cut short, sending it again
finishes the job.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.records import Kind, TaskRecord
from tenuto.model.tasks import AGENT, SUB_WORKFLOW
from tenuto.model.workflows import RerunRequest, SkipRequest, WorkflowStatus
from tenuto.rules.advance import advance
from tenuto.rules.agents import AgentRun, agent_retry
from tenuto.rules.tasks import commands
from tenuto.rules.tasks.commands import terminate
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.commands import rerun, retry
from tenuto.rules.workflows.plan import Plan
from tenuto.rules.workflows.run import WorkflowRun, left_waiting
from tenuto.services.agents.tree import propagate
from tenuto.services.agents.views import as_agent
from tenuto.services.workflows.family import SETTLE_SECONDS, Link, ended_parents, family_of
from tenuto.services.workflows.metadata import find_workflow
from tenuto.services.workflows.workflows import Workflows


class Commands:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def pause(self, execution_id: str) -> None:
        await self._engine.apply(execution_id, commands.suspend)
        await propagate(self._engine, execution_id)

    async def resume(self, execution_id: str) -> None:
        await self._engine.apply(execution_id, commands.resume)
        await propagate(self._engine, execution_id)

    async def decide(self, execution_id: str) -> None:
        await self._engine.apply(execution_id, advance)

    async def reset_callbacks(self, execution_id: str) -> None:
        await self._engine.apply(execution_id, commands.reset_callbacks)

    async def skip(self, execution_id: str, ref: str, request: SkipRequest) -> None:
        await self._edit(execution_id, lambda run: rerun.skip(run, ref, request))

    async def retry(self, execution_id: str, inside_children: bool = True) -> None:
        await self._at_rest(execution_id)
        parents = await self._parents(execution_id, "retry")
        try:
            await self._engine.read(execution_id, _check_retry)
            await self._refuse_stopped_children(execution_id, inside_children)
            await self._retry(execution_id, inside_children)
        except ConflictError:
            # Another such command has reopened it, and may have been cut short before the parents.
            is_reopened = await self._engine.read(execution_id, _is_reopened)
            if not (parents and is_reopened):
                raise
        await self._reopen_parents(parents)

    async def restart(self, execution_id: str, latest_definition: bool = False) -> None:
        engine = self._engine
        if await self._is_agent(execution_id):
            if latest_definition:
                raise InvalidError("`useLatestDefinitions` is for workflows: start a new run")
            parents = await self._parents(execution_id, "restart")
            await self._at_rest(execution_id)
            root_id = await engine.read(execution_id, lambda run: run.execution.root_id)
            last = await engine.store.last_event(root_id)
            await engine.apply(execution_id, lambda run: agent_retry.restart(as_agent(run), last))
        else:
            await self._edit(execution_id, rerun.check_restart)
            parents = await self._parents(execution_id, "restart")
            latest = await self._latest_plan(execution_id) if latest_definition else None
            await self._dismiss(execution_id, "")
            await self._edit(execution_id, lambda run: rerun.restart(run, latest))
        await self._reopen_parents(parents)

    async def rerun(self, execution_id: str, request: RerunRequest) -> None:
        if request.task_input is not None and not request.re_run_from_task_id:
            raise InvalidError("`taskInput` needs a `reRunFromTaskId`")
        from_task = request.re_run_from_task_id
        doomed = await self._engine.read(execution_id, partial(_superseded, task_id=from_task))
        parents = await self._parents(execution_id, "rerun")
        inside_children = request.workflow_input is None  # an old child has the old input
        await self._refuse_stopped_children(execution_id, inside_children, but=doomed)
        await self._dismiss(execution_id, from_task)
        going_on = await self._reopen_children(execution_id, inside_children, but=doomed)
        await self._edit(execution_id, lambda run: rerun.rerun(run, request, going_on))
        await self._reopen_parents(parents)

    async def remove(self, execution_id: str) -> None:
        await self._at_rest(execution_id)
        await self._engine.read(execution_id, lambda run: commands.require_at_rest(run, "remove"))
        family = await family_of(self._engine, execution_id, self._ready_for_removal)
        if execution_id not in await self._engine.remove(family):
            raise ConflictError(
                f"Cannot remove {execution_id}: a run in its tree, or one that was begun under "
                "its budget, is still at work"
            )

    async def _ready_for_removal(self, execution_id: str) -> None:
        await self._at_rest(execution_id)
        await self._engine.wake_waiters(execution_id)  # its timer goes with it

    async def terminate_and_remove(self, execution_id: str, reason: str, actor: str) -> None:
        with suppress(ConflictError):  # it has completed
            await self._engine.apply(execution_id, lambda run: terminate(run, reason, actor))
        await self.remove(execution_id)

    async def _retry(
        self, execution_id: str, inside_children: bool, link: Link | None = None
    ) -> None:
        """`link` names a child that this command has reopened already."""
        engine, reopened = self._engine, {}
        if link:
            reopened[link.task_id] = await engine.read(
                link.child_id, lambda r: r.execution.reopened
            )
        await self._at_rest(execution_id)
        if await self._is_agent(execution_id):
            await engine.apply(execution_id, lambda run: agent_retry.retry(as_agent(run), reopened))
            return
        await self._edit(execution_id, retry.check)
        going_on = await self._reopen_children(execution_id, inside_children, but=reopened)
        await self._edit(execution_id, lambda run: retry.retry(run, {*going_on, *reopened}))

    async def _reopen_children(
        self, execution_id: str, inside_children: bool, but: Collection[str] = ()
    ) -> set[str]:
        """Returns the ids of the tasks that have a run to follow again."""

        def retry_agent(run: Run) -> bool:
            return agent_retry.retry_for(as_agent(run), execution_id)

        going_on = set()
        for task, child_id in await self._engine.read(execution_id, _children):
            if task.id in but:
                continue
            with suppress(NotFoundError):  # it was removed, or is on another server
                if task.type == AGENT:
                    if task.input.get("executionId"):  # a new key would answer a second question
                        going_on.add(task.id)
                    await self._at_rest(child_id)
                    if await self._engine.apply(child_id, retry_agent):
                        going_on.add(task.id)
                elif inside_children and await self.resume_child(child_id):
                    going_on.add(task.id)
        return going_on

    async def resume_child(self, child_id: str) -> bool:
        """False if it cannot be resumed, so that a new child must replace it."""
        with suppress(ConflictError):
            await self._retry(child_id, inside_children=True)
        return await self._engine.read(
            child_id, lambda run: run.is_live or run.execution.status is WorkflowStatus.COMPLETED
        )

    async def _parents(self, execution_id: str, command: str) -> list[Link]:
        """The runs above that ended because this one did. Refuses unless all can be retried."""
        try:
            parents = await ended_parents(self._engine, execution_id)
        except ConflictError as error:
            raise ConflictError(f"Cannot {command} {execution_id}: {error}") from None
        for link in parents:
            await self._refuse_stopped_children(link.parent.id, True, but=[link.task_id])
        return parents

    async def _reopen_parents(self, parents: list[Link]) -> None:
        for link in parents:
            try:
                await self._retry(link.parent.id, True, link)
            except ConflictError:
                if not await self._engine.read(link.parent.id, _is_reopened):
                    raise

    async def _refuse_stopped_children(
        self, execution_id: str, inside_children: bool, but: Collection[str] = ()
    ) -> None:
        """Check before anything is reopened. An agent checks its own children."""
        if await self._is_agent(execution_id):
            return
        for task, child_id in await self._engine.read(execution_id, _children):
            if task.id not in but and (inside_children or task.type == AGENT):
                with suppress(NotFoundError):
                    await self._engine.read(child_id, _refuse_stopped_root)
                    await self._refuse_stopped_children(child_id, True)

    async def _dismiss(self, execution_id: str, from_task_id: str) -> None:
        """Cancel what the tasks about to be deleted left waiting."""

        def dismiss(run: WorkflowRun) -> None:
            commands.require_ended(run, "rerun")
            rerun.dismiss_agents(run, rerun.superseded(run, from_task_id))

        await self._edit(execution_id, dismiss)
        await self._at_rest(execution_id)

    async def _at_rest(self, execution_id: str) -> None:
        """Give an ended run a moment to finish cancelling. The command refuses if it has not."""

        def ready(run: Run) -> bool | None:
            return run.is_live or not commands.is_cancelling(run) or None

        await Workflows(self._engine).wait(execution_id, ready, SETTLE_SECONDS)

    async def _latest_plan(self, execution_id: str) -> tuple[str, Plan]:
        name = await self._engine.read(execution_id, lambda run: run.execution.name)
        entry = await find_workflow(self._engine.catalog, name, None)
        pinned = await self._engine.catalog.pinned(Kind.WORKFLOW, entry.hash)
        assert isinstance(pinned.program, Plan)
        return pinned.hash, pinned.program

    async def _is_agent(self, execution_id: str) -> bool:
        return await self._engine.read(execution_id, lambda run: isinstance(run, AgentRun))

    async def _edit(self, execution_id: str, command: Callable[[WorkflowRun], None]) -> None:
        await self._engine.apply(execution_id, lambda run: command(_as_workflow(run)))


def _as_workflow(run: Run) -> WorkflowRun:
    if not isinstance(run, WorkflowRun):
        raise InvalidError(f"{run.id} is an agent's run, which has no rerun or skip: restart it")
    return run


def _check_retry(run: Run) -> None:
    if isinstance(run, AgentRun):
        agent_retry.check_retry(run)
    else:
        retry.check(_as_workflow(run))


def _refuse_stopped_root(run: Run) -> None:
    if isinstance(run, AgentRun) and run.execution.root_id == run.id:
        agent_retry.refuse_if_stopped(run)


def _is_reopened(run: Run) -> bool:
    """And has not failed again. No times are compared, since two nodes' clocks differ a little."""
    going = run.is_live or run.execution.status is WorkflowStatus.COMPLETED
    return going and bool(run.execution.reopened)


def _superseded(run: Run, task_id: str) -> set[str]:
    workflow = _as_workflow(run)
    commands.require_ended(workflow, "rerun")
    return {task.id for task in rerun.superseded(workflow, task_id)}


def _children(run: Run) -> list[tuple[TaskRecord, str]]:
    """The runs that the workflow's end stopped, or whose failure stopped it, by task."""
    found = []
    for task in [*retry.unsuccessful(_as_workflow(run)), *filter(left_waiting, run.tasks.values())]:
        if task.type == SUB_WORKFLOW and task.sub_workflow_id:
            found.append((task, task.sub_workflow_id))
        elif task.type == AGENT and (child_id := _agent_run_of(run, task)):
            found.append((task, child_id))
    return found


def _agent_run_of(run: Run, task: TaskRecord) -> str:
    """An attempt that never ran has the run of the one before it, if they share a key."""
    while not task.sub_workflow_id:
        earlier = run.tasks.get(task.retry_of)
        if earlier is None or earlier.epoch != task.epoch:
            return str(task.input.get("executionId") or "")
        task = earlier
    return task.sub_workflow_id

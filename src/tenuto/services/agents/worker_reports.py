"""What passthrough workers tell of their progress."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from tenuto.engine.catalog import inline
from tenuto.engine.engine import Engine
from tenuto.engine.redactor import Redactor, redactor_for_worker
from tenuto.model.codec import Json
from tenuto.model.errors import NotFoundError
from tenuto.model.passthrough import WORKER_REF, PushedEvent, ShownTask, Subagent
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents import reports
from tenuto.rules.tasks.run import Run
from tenuto.services.agents.views import as_agent


class WorkerReports:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def relay(self, id: str, event: PushedEvent) -> None:
        def relay(run: Run) -> None:  # in one command, or the worker's result might come first
            said = {"content": event.content, "args": event.args, "result": event.result}
            masked = replace(event, **self._redactor(run).masked_value(said))
            reports.relay(as_agent(run), masked)

        with suppress(NotFoundError):
            await self._engine.apply(id, relay)

    async def show(self, id: str, task: ShownTask) -> str:
        if task.sub_workflow_param:
            await self._engine.read(task.sub_workflow_param.execution_id, partial(_check_child, id))
        task = replace(task, input_data=await self._masked(id, task.input_data))
        return await self._engine.apply(id, lambda run: reports.show(as_agent(run), task))

    async def end_shown(
        self, id: str, ref: str, status: TaskStatus, output: Json, worker_id: str
    ) -> None:
        output = await self._masked(id, output)
        await self._engine.apply(
            id, lambda run: reports.end_shown(as_agent(run), ref, status, output, worker_id)
        )

    async def open_record(self, subagent: Subagent) -> str:
        engine, parent_id = self._engine, subagent.parent_workflow_id
        if parent_id:
            subagent = replace(subagent, input=await self._masked(parent_id, subagent.input))
        id, pinned = engine.node.new_id(), inline(reports.recorder(subagent))
        root_id = await engine.read(parent_id, _root_of) if parent_id else id
        labels = await engine.read(parent_id, lambda run: run.execution.labels) if parent_id else {}
        now = engine.store.now()
        rows = partial(reports.record_rows, id, subagent, pinned.hash, root_id, now, labels)
        await engine.create(id, pinned, rows)
        return id

    async def complete_record(self, id: str, output: Json) -> None:
        output = await self._masked(id, output)
        await self._engine.apply(id, lambda run: reports.complete_record(as_agent(run), output))

    async def _masked(self, id: str, said: Json) -> Json:
        """A subagent's record has no worker of its own: the one above it has the secrets."""

        def look(run: Run) -> tuple[Redactor, str]:
            agent = as_agent(run)
            reports.require_passthrough(agent)
            return self._redactor(run), "" if agent.agent.workers else run.execution.parent_id

        redactor, above = await self._engine.read(id, look)
        return await self._masked(above, said) if above else redactor.masked_value(said)

    def _redactor(self, run: Run) -> Redactor:
        task = run.latest.get(WORKER_REF)
        engine = self._engine
        return redactor_for_worker(run, task.id if task else "", engine.node, engine.catalog)


def _root_of(parent: Run) -> str:
    reports.require_passthrough(as_agent(parent))
    return parent.execution.root_id


def _check_child(parent_id: str, run: Run) -> None:
    if run.execution.parent_id != parent_id:
        raise NotFoundError(f"{run.id} is not the record of a subagent of {parent_id}")

"""Firing schedules.

A firing starts its run, is recorded, and only then moves its schedule on. The run's id comes from
the schedule and the time, so any node may repeat any of the three, and there is still one run.
"""

import asyncio
import logging
from uuid import NAMESPACE_URL, uuid5

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.engine.notifications import SCHEDULES
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.codec import as_text
from tenuto.model.errors import TenutoError, UnavailableError
from tenuto.model.records import Kind
from tenuto.model.schedules import Firing, Schedule
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules import cron
from tenuto.services.agents.agents import Agents
from tenuto.services.workflows.workflows import Workflows
from tenuto.store import schedules

log = logging.getLogger(__name__)

_MERELY_LATE_MS = 5000  # a firing that is no later than this was not missed
_BATCH = 100


class Scheduler:
    def __init__(self, engine: Engine, workflows: Workflows, agents: Agents | None) -> None:
        self._engine = engine
        self._store = engine.store
        self._workflows = workflows
        self._agents = agents

    async def run(self) -> None:
        await self._engine.run_due_work(self._fire_due, SCHEDULES)

    async def _fire_due(self, horizon: int) -> int:
        """Returns when to look again."""
        soon = await schedules.due_by(self._store, horizon, _BATCH)
        now, firing = self._store.now(), []
        for stored in soon:
            due = stored.schedule.next_run_time
            assert due is not None
            if due <= now:
                firing.append(self._fire(stored, due))
            else:
                horizon = min(horizon, due)
        for outcome in await asyncio.gather(*firing, return_exceptions=True):
            if outcome is None:
                horizon = now
            elif not isinstance(outcome, UnavailableError):
                log.error("A schedule could not fire", exc_info=outcome)
        return horizon

    async def _fire(self, stored: schedules.Stored, due: int) -> None:
        schedule = stored.schedule
        firing_id = str(uuid5(NAMESPACE_URL, f"schedule\0{schedule.name}\0{due}"))
        if not await schedules.has_fired(self._store, firing_id):
            await schedules.record(self._store, await self._attempt(schedule, firing_id, due))
        if not schedule.run_catchup_schedule_instances:
            due = max(due, self._store.now() - _MERELY_LATE_MS)
        moved_on = replace(schedule, next_run_time=cron.next_time(schedule, due))
        await schedules.put(self._store, moved_on, stored)

    async def _attempt(self, schedule: Schedule, firing_id: str, due: int) -> Firing:
        request, now = schedule.start_workflow_request, self._store.now()
        name = request.name or as_text((request.workflow_def or {}).get("name"))
        firing = Firing(
            firing_id, schedule.name, due, now, schedule.zone_id, request, name, "EXECUTED"
        )
        try:
            return replace(firing, workflow_id=await self._start(schedule, firing))
        except UnavailableError:
            raise
        except TenutoError as error:
            log.warning("Schedule '%s' could not start its run: %s", schedule.name, error)
            return replace(firing, state="FAILED", reason=str(error))

    async def _start(self, schedule: Schedule, firing: Firing) -> str:
        request = replace(
            schedule.start_workflow_request,
            idempotency_key=firing.execution_id,
            idempotency_strategy="RETURN_EXISTING",
        )
        if self._agents and await self._names_an_agent(request):
            return (await self._agents.start(_for_an_agent(request))).execution_id
        request.input = request.input | {
            "_startedByScheduler": schedule.name,
            "_scheduledTime": firing.scheduled_time,
            "_executedTime": firing.execution_time,
            "_executionId": firing.execution_id,
            "_schedulerCron": schedule.cron_expression,
        }
        return await self._workflows.start(request)

    async def _names_an_agent(self, request: StartWorkflowRequest) -> bool:
        find = self._engine.catalog.find
        if request.workflow_def is not None or await find(Kind.WORKFLOW, request.name):
            return False
        return await find(Kind.AGENT, request.name) is not None


def _for_an_agent(request: StartWorkflowRequest) -> AgentStartRequest:
    context = dict(request.input)
    prompt = as_text(context.pop("prompt", None) or "")
    return AgentStartRequest(
        name=request.name,
        version=request.version,
        prompt=prompt,
        context=context,
        idempotency_key=request.idempotency_key,
        labels=request.labels,
    )

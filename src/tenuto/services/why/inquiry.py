"""Following a run's unfinished tasks, through children and AGENT tasks, down to the causes."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.model.budgets import HELD_BY
from tenuto.model.causes import Cause, CauseKind, Explanation, Hop
from tenuto.model.errors import NotFoundError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import AGENT, MODEL_TYPES, SUB_WORKFLOW
from tenuto.rules.tasks.children import child_id_of
from tenuto.rules.tasks.claims import queue_of
from tenuto.rules.tasks.deadlines import first_deadline
from tenuto.rules.tasks.limits import limits_of
from tenuto.rules.tasks.run import Run
from tenuto.services.tasks.queues import QueueReports
from tenuto.services.why import waits
from tenuto.services.why.queued import Hold, QueueKey, of_hold, of_queue

MOST_CAUSES = 100
_URGENCY = list(CauseKind)
_BETWEEN_TASKS = Cause(CauseKind.WORKING, "Nothing holds the run up", "Wait")


class _Blocker(NamedTuple):
    """What was read of a task or a run, to be followed up outside its mailbox."""

    hop: Hop
    finding: Cause | QueueKey | Hold
    since: int = 0
    times_out: int = 0
    child_id: str = ""


class Inquiry:
    """Answers once: it remembers the runs and queues that it has looked at."""

    def __init__(self, engine: Engine, queues: QueueReports) -> None:
        self._engine = engine
        self._queues = queues
        self._below: dict[str, list[Cause]] = {}
        self._queue_causes: dict[QueueKey, Cause] = {}

    async def explain(self, execution_id: str) -> Explanation:
        def look(run: Run) -> tuple[Explanation, list[_Blocker]]:
            return Explanation(run.id, run.execution.name, run.execution.status, []), _blockers(run)

        explanation, blockers = await self._engine.read(execution_id, look)
        causes = sorted(await self._follow(blockers), key=lambda cause: _URGENCY.index(cause.kind))
        return replace(explanation, causes=causes[:MOST_CAUSES], omitted=len(causes[MOST_CAUSES:]))

    async def _follow(self, blockers: list[_Blocker]) -> list[Cause]:
        causes = []
        for blocker in blockers:
            below = await self._in_child(blocker.child_id) if blocker.child_id else []
            causes += [replace(cause, path=[blocker.hop, *cause.path]) for cause in below]
            own = await self._cause(blocker.finding)
            # With no worker to follow its child, a task would stay even once the child has ended.
            if not below or own.kind is CauseKind.NO_WORKER:
                since = own.since or blocker.since
                causes.append(
                    replace(own, path=[blocker.hop], since=since, times_out=blocker.times_out)
                )
        return causes

    async def _in_child(self, child_id: str) -> list[Cause]:
        if child_id not in self._below:
            self._below[child_id] = []  # in case the links form a ring
            with suppress(NotFoundError):  # it has yet to start, or runs on another server
                self._below[child_id] = await self._follow(
                    await self._engine.read(child_id, _blockers)
                )
        return self._below[child_id]

    async def _cause(self, finding: Cause | QueueKey | Hold) -> Cause:
        if isinstance(finding, Cause):
            return finding
        if isinstance(finding, Hold):
            return await of_hold(self._engine, finding)
        if finding not in self._queue_causes:
            self._queue_causes[finding] = await of_queue(self._engine, self._queues, finding)
        return self._queue_causes[finding]


def _blockers(run: Run) -> list[_Blocker]:
    hop = Hop(run.id, run.execution.name)
    blockers = [_Blocker(hop, own)] if (own := waits.of_run(run)) else []
    blockers += filter(None, (_blocker(run, task) for task in run.unfinished.values()))
    return blockers or [_Blocker(hop, _BETWEEN_TASKS)]


def _blocker(run: Run, task: TaskRecord) -> _Blocker | None:
    finding = _finding(run, task)
    if finding is None:
        return None
    hop, deadline = Hop(run.id, run.execution.name, task.ref, task.id), first_deadline(task)
    return _Blocker(hop, finding, task.scheduled, deadline.at if deadline else 0, _child_id(task))


def _finding(run: Run, task: TaskRecord) -> Cause | QueueKey | Hold | None:
    if queue_of(task) is not None:
        return QueueKey(task.type, task.domain, limits_of(task))
    if task.type in MODEL_TYPES and HELD_BY in task.output:
        return Hold(str(task.output[HELD_BY]))
    return waits.of_task(run, task)


def _child_id(task: TaskRecord) -> str:
    if task.type == SUB_WORKFLOW and task.started:
        return child_id_of(task)
    return task.sub_workflow_id if task.type == AGENT else ""

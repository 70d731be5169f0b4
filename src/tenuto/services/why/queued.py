"""Why a task is held back: a limit is full, a budget is spent, nobody polls, or it is queued."""

from contextlib import suppress
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.model.causes import Cause, CauseKind
from tenuto.model.codec import Json, iso_time
from tenuto.model.definitions import Limits
from tenuto.model.errors import NotFoundError
from tenuto.model.records import BudgetTopUp
from tenuto.model.scopes import current_scope
from tenuto.model.tasks import queue_name
from tenuto.rules.tasks.run import Run
from tenuto.services.tasks.queues import QueueReports
from tenuto.services.why.waits import AWAITING_MODEL

_MOST_DOMAINS_NAMED = 5


class QueueKey(NamedTuple):
    """Tasks that share these wait for the same reason."""

    task_type: str
    domain: str
    limits: Limits


async def of_queue(engine: Engine, queues: QueueReports, key: QueueKey) -> Cause:
    for limit in key.limits:
        if full := await queues.if_full(limit):
            return _limit(full)
    queue = queue_name(key.task_type, key.domain)
    polls = await queues.poll_data(key.task_type)
    own = [poll for poll in polls if poll.get("domain", "") == key.domain]
    service = queues.service(queue, own)
    is_scoped = bool(current_scope.get())  # all scopes share a queue and its workers
    if service.is_served:
        message = f"Waiting its turn in the queue '{queue}'"
        if not is_scoped:
            message += f", of {await queues.size(queue)}"
        advice = "Wait" if service.by_server else "Wait, or add workers"
        return Cause(CauseKind.QUEUED, message, advice, details={"queue": queue})
    if is_scoped:
        return _no_worker(key, [], None)
    polled = {poll.get("domain", "") for poll in queues.recent(polls)}
    return _no_worker(key, sorted(polled), own[0] if own else None)


def _limit(full: Json) -> Cause:
    setting, until = full["setting"], full.get("until", 0)
    message = f"Held by the {setting} of {full['limit']} on '{full['taskDefName']}'"
    advice = f"Wait until {iso_time(until)}" if until else "Wait for another of these tasks to end"
    return Cause(CauseKind.LIMIT, message, advice, until=until, details=full)


def _no_worker(key: QueueKey, polled: list[str], last: Json | None) -> Cause:
    queue = queue_name(key.task_type, key.domain)
    message = f"Nobody polls '{key.task_type}' {_in(key.domain)}"
    advice = f"Start a worker for '{key.task_type}' {_in(key.domain)}"
    if polled:
        message += f", but someone polls it {' and '.join(map(_in, polled[:_MOST_DOMAINS_NAMED]))}"
        advice += ", or start runs with a taskToDomain that matches the workers"
    if last:
        worker = f", by '{last['workerId']}'" if last["workerId"] else ""
        message += f". This queue was last polled at {iso_time(last['lastPollTime'])}{worker}"
        advice += ". A worker that is busy may also stop polling"
    details = {"queue": queue, "polledDomains": polled}
    return Cause(CauseKind.NO_WORKER, message, advice, details=details)


def _in(domain: str) -> str:
    return f"in the domain '{domain}'" if domain else "without a domain"


class Hold(NamedTuple):
    owner: str  # the run that was given the budget


async def of_hold(engine: Engine, hold: Hold) -> Cause:
    """A call stays marked after a top-up, so ask the budget's owner whether it is still held."""
    with suppress(NotFoundError):
        return await engine.read(hold.owner, _awaited_top_up) or AWAITING_MODEL
    return AWAITING_MODEL


def _awaited_top_up(owner: Run) -> Cause | None:
    for pause in owner.open_pauses.values():
        if isinstance(pause.request, BudgetTopUp):
            return Cause(
                CauseKind.LIMIT,
                f"Held by a budget. {pause.question}",
                f"Answer it: POST /api/inbox/{pause.id}/answer",
                since=pause.opened,
                details={"setting": "budget", "executionId": owner.id, "pauseId": pause.id},
            )
    return None

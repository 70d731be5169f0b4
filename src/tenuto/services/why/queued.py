"""Why a task is still in its queue: a limit is full, nobody polls, or its turn has yet to come."""

from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.engine.node import LATELY_SECONDS
from tenuto.model.causes import Cause, CauseKind
from tenuto.model.codec import Json, iso_time
from tenuto.model.slots import Limits
from tenuto.model.tasks import queue_name
from tenuto.services.tasks.queues import QueueReports

_MOST_DOMAINS_NAMED = 5


class Place(NamedTuple):
    """All that the tasks which wait for one reason have in common."""

    task_type: str
    domain: str
    limits: Limits


async def of_place(engine: Engine, queues: QueueReports, place: Place) -> Cause:
    for limit in place.limits:
        if full := await queues.if_full(limit):
            return _limit(full)
    queue = queue_name(place.task_type, place.domain)
    served_here = engine.node.has_handler(place.task_type) and not place.domain
    polls = await queues.poll_data(place.task_type)
    lately = engine.store.now() - LATELY_SECONDS * 1000
    polled = {poll.get("domain", "") for poll in polls if poll["lastPollTime"] > lately}
    if served_here or place.domain in polled or engine.node.polled_lately(queue):
        message = f"Waiting its turn in the queue '{queue}', of {await queues.size(queue)}"
        advice = "Wait" if served_here else "Wait, or add workers"
        return Cause(CauseKind.QUEUED, message, advice, details={"queue": queue})
    last = next((poll for poll in polls if poll.get("domain", "") == place.domain), None)
    return _no_worker(place, sorted(polled), last)


def _limit(full: Json) -> Cause:
    setting, until = full["setting"], full.get("until", 0)
    message = f"Held by the {setting} of {full['limit']} on '{full['taskDefName']}'"
    advice = f"Wait until {iso_time(until)}" if until else "Wait for another of these tasks to end"
    return Cause(CauseKind.LIMIT, message, advice, until=until, details=full)


def _no_worker(place: Place, polled: list[str], last: Json | None) -> Cause:
    queue = queue_name(place.task_type, place.domain)
    message = f"Nobody polls '{place.task_type}' {_in(place.domain)}"
    advice = f"Start a worker for '{place.task_type}' {_in(place.domain)}"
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

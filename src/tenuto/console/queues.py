"""How many tasks wait in each queue, and who polls it."""

from collections import defaultdict
from typing import NamedTuple

from tenuto.console.page import Page
from tenuto.console.routing import Routes, Visit
from tenuto.model.codec import Json
from tenuto.model.roles import Need
from tenuto.model.tasks import queue_name
from tenuto.services.tasks.queues import QueueService

route = Routes("/queues")


class Queue(NamedTuple):
    name: str
    depth: int
    polls: list[Json]  # each worker's last, the latest first
    service: QueueService


@route("GET", needs=Need.READ)
async def queues(visit: Visit) -> Page:
    reports = visit.services.queues
    depths = await reports.sizes()
    polls: defaultdict[str, list[Json]] = defaultdict(list)
    for poll in await reports.poll_data():
        polls[queue_name(poll["queueName"], poll.get("domain", ""))].append(poll)
    found = [
        Queue(name, depths.get(name, 0), polls[name], reports.service(name, polls[name]))
        for name in sorted({*depths, *polls})
    ]
    return Page("queues.html", {"queues": found}, live=True)

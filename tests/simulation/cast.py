"""Agents, handlers and jobs that scenarios share."""

from collections import Counter

from tenuto.model.tasks import TaskStatus
from tests.support import agents
from tests.support.api import agent_task
from tests.support.refunds import Refunds


def delegate(prompt="Go", *tools, **inputs):
    """An AGENT task that is retried at once."""
    agent = agents.config(*tools)
    spec = agent_task(agentConfig=agent, prompt=prompt, **{"pollIntervalSeconds": 1} | inputs)
    return spec | {"taskDefinition": {"name": "agent", "retryCount": 20, "retryDelaySeconds": 0}}


def echo(sim, mock):
    """Have the model repeat what it was last told, after a moment."""

    async def think(request):
        await sim.pause()
        return agents.last_said(request)

    mock.brain = think


async def agent_runs(sim, **query):
    return (await sim.get("/agent/executions", **query))["totalHits"]


async def refund(sim, mock, jobs):
    """See these many jobs through, and check that each paid one refund and no more."""
    refunds = Refunds(sim, mock, sim.moment, look_seconds=0.03)
    await refunds.deploy()
    async with refunds.packers(2):
        await refunds.check(await sim.each(jobs, lambda n: refunds.see_through(f"job-{n}")))
    return refunds


class Tally:
    """A handler that counts its calls by workflow, and first awaits `before(task)` if given."""

    def __init__(self, before=None):
        self.calls, self.before = Counter(), before

    async def run(self, task, context):
        self.calls[task.workflow_instance_id] += 1
        call = self.calls[task.workflow_instance_id]
        if self.before:
            await self.before(task)
        return task.result(TaskStatus.COMPLETED, {"call": call})

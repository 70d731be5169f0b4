"""An `http` tool. Its task holds only the arguments: the request is built when it is sent."""

from tenuto.model.tasks import HTTP
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import new_task, schedule


def start(run: AgentRun, call: Call) -> None:
    task = new_task(run, call.id, HTTP, call.name, iteration=run.progress.turn)
    task.input = call.arguments
    schedule(run, task)

"""A transfer tool. The call only records the wish, and a duty acts on it once the round is over."""

from tenuto.model.records import Doer
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import finish, new_task


def start(run: AgentRun, call: Call) -> None:
    task = new_task(run, call.id, "INLINE", call.name, Doer.RULES, run.progress.turn)
    task.input = call.arguments
    target = run.agent.tools[call.name].config["target"]
    finish(run, task, TaskStatus.COMPLETED, {"transferTo": target})

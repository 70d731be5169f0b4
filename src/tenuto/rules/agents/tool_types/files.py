"""A `files` tool. The texts are in its config, so a call needs no worker."""

from tenuto.model.records import Doer
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import finish, new_task


def start(run: AgentRun, call: Call) -> None:
    task = new_task(run, call.id, "INLINE", call.name, Doer.RULES, run.progress.turn)
    task.input, task.started = call.arguments, run.now
    texts, path = run.agent.tools[call.name].config["texts"], str(call.arguments.get("path"))
    if path in texts:
        finish(run, task, TaskStatus.COMPLETED, {"result": texts[path]})
    else:
        finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, {}, f"There is no file '{path}'")

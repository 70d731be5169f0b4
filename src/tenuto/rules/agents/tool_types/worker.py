"""Tools that a worker does: `worker`, and `cli`, which also says which commands are allowed."""

from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.calling.payloads import ALLOWED_COMMANDS, STATE_IN
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import new_task, schedule


def start(run: AgentRun, call: Call) -> None:
    task = new_task(run, call.id, call.name, call.name, iteration=run.progress.turn)
    task.input = call.arguments | {STATE_IN: run.execution.variables}
    tool = run.agent.tools[call.name]
    if tool.tool_type == "cli":
        task.input[ALLOWED_COMMANDS] = tool.config.get("allowedCommands") or []
    task.policy = run.worker_policy(call.name)
    task.domain = run.execution.task_to_domain.get(call.name, "")
    schedule(run, task)

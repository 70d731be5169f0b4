"""A tool that an MCP server listed. As with `http`, its task holds only the arguments."""

from tenuto.model.tasks import CALL_MCP_TOOL
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import new_task, schedule


def start(run: AgentRun, call: Call) -> None:
    task = new_task(run, call.id, CALL_MCP_TOOL, call.name, iteration=run.progress.turn)
    task.input = call.arguments
    schedule(run, task)

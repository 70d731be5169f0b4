"""Checks on the deadlines of an agent's pauses."""

from tenuto.model.agents import ToolConfig
from tenuto.model.errors import InvalidError, located
from tenuto.model.pause_deadlines import PauseDeadline
from tenuto.rules.agents import Agent


def check_pause_deadlines(agent: Agent) -> None:
    if agent.pause_deadline and agent.pause_deadline.default is not None:
        raise InvalidError(
            "`pauseDeadline.default` belongs on a tool, since no answer fits every pause"
        )
    for tool in agent.config.tools:
        if deadline := agent.own_pause_deadline(tool.name):
            with located(f"Tool '{tool.name}'"):
                _check_tool(tool, deadline)


def _check_tool(tool: ToolConfig, deadline: PauseDeadline) -> None:
    if tool.approval_required:
        if not isinstance(deadline.default, bool | None):
            raise InvalidError("`pauseDeadline.default` must be true to approve or false to reject")
    elif tool.tool_type != "human":
        raise InvalidError("`pauseDeadline` needs `approvalRequired` or the toolType 'human'")
    elif tool.timeout_seconds:
        raise InvalidError("give `pauseDeadline` or `timeoutSeconds`, not both")

"""How a call begins, by its `toolType`. Each gives the call one task, under the call's id."""

from collections.abc import Callable

from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.teams.transfer_tools import TRANSFER
from tenuto.rules.agents.tool_types import agent_tool, files, http, mcp, messages, transfer, worker

TOOL_TYPES: dict[str, Callable[[AgentRun, Call], None]] = {
    "worker": worker.start,
    "cli": worker.start,
    "http": http.start,
    "mcp": mcp.start,
    "agent_tool": agent_tool.start,
    "files": files.start,
    "human": pauses.ask_question,
    messages.TOOL_TYPE: messages.start,
    TRANSFER: transfer.start,
}

"""A swarm's member ends its turn after a round in which it transferred, or set off a rule."""

from typing import NamedTuple

from tenuto.model.codec import as_text
from tenuto.model.records import Draft, Handoff, TaskRecord, Tools
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core.children import paragraphs
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Goto, Result, Step
from tenuto.rules.agents.tool_types import tool_result
from tenuto.rules.agents.turn.tool_results import report_results

TRANSFERRED = "TRANSFERRED"


class _Transfer(NamedTuple):
    target: str
    note: str  # all that the next member learns of the round


def _transfer_in_round(run: AgentRun) -> _Transfer | None:
    """The first transfer that the model made, or else that of the first rule to match."""
    assert isinstance(run.state.phase, Tools)
    transfers = {name: tool.settings for name, tool in run.agent.handoff_tools.items()}
    tasks = filter(None, map(run.latest.get, run.state.phase.calls))
    calls = [task for task in tasks if task.status is TaskStatus.COMPLETED]
    for call in calls:
        if call.name in transfers:
            target = transfers[call.name].target
            return _Transfer(target, f"Transferred to {target}: {call.input.get('message', '')}")
    matches = [
        (trigger.rank, _Transfer(transfer.target, f"{call.name} returned: {_told(call)}"))
        for transfer in transfers.values()
        for trigger in transfer.triggers
        for call in calls
        if call.name == trigger.tool_name and trigger.result_contains.lower() in _told(call).lower()
    ]
    return min(matches)[1] if matches else None


def _told(call: TaskRecord) -> str:
    return as_text(tool_result(call))


def _hand_off(run: AgentRun) -> Result:
    if (transfer := _transfer_in_round(run)) is None:
        return None
    report_results(run)
    draft = Draft(TRANSFERRED, paragraphs(run.reply_text(), transfer.note))
    return Goto(Handoff(draft, transfer.target))


HANDOFF = Step("handoff", _hand_off, None, lambda agent: agent.handoff_tools and not agent.strategy)

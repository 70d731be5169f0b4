"""A swarm's member ends its turn after a round in which it transferred, or set off a rule."""

from typing import NamedTuple

from msgspec.structs import replace

from tenuto.model.codec import as_text
from tenuto.model.records import Draft, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.teams import TransferConfig
from tenuto.model.wire import convert
from tenuto.rules.agents.agenda import Duty, Phase, replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.payloads import tool_result
from tenuto.rules.agents.guardrails.duties import ON_ANSWER
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.transcript import paragraphs
from tenuto.rules.agents.teams.transfer_tools import TRANSFER

TRANSFERRED = "TRANSFERRED"
TRANSFER_TO = "transferTo"


class _Transfer(NamedTuple):
    target: str
    note: str  # all that the next member learns of the round


def _transfers_of(agent: Agent) -> dict[str, TransferConfig]:
    transfers = (tool for tool in agent.config.tools if tool.tool_type == TRANSFER)
    return {tool.name: convert(tool.config, TransferConfig) for tool in transfers}


def _transfer_in_round(run: AgentRun) -> _Transfer | None:
    """The first transfer that the model made, or else that of the first rule to match."""
    transfers, prefix = _transfers_of(run.agent), f"call_{run.progress.turn}_"
    calls = [
        task
        for ref, task in run.latest.items()
        if ref.startswith(prefix) and task.status is TaskStatus.COMPLETED
    ]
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


def _yield(run: AgentRun) -> None:
    """What it says in parting is no answer, so of an answer's checks only guardrails apply."""
    if run.progress.stopping or (transfer := _transfer_in_round(run)) is None:
        return
    tools.report_results(run)
    run.progress.draft = Draft(TRANSFERRED, paragraphs(run.reply_text(), transfer.note))
    checks = [ON_ANSWER.name] if ON_ANSWER.wanted(run.agent) else []
    replan(run, *checks, NAME_TARGET.name, Phase.CLOSING)


def _name_target(run: AgentRun) -> None:
    """After the guardrails, since a fix drops a draft's details."""
    draft, transfer = run.progress.draft, _transfer_in_round(run)
    assert draft is not None
    assert transfer is not None
    run.progress.draft = replace(draft, details={TRANSFER_TO: transfer.target})


DUTY = Duty("yield", _yield, wanted=lambda agent: not agent.strategy and _transfers_of(agent))
NAME_TARGET = Duty("name_target", _name_target)

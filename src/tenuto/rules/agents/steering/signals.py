"""A signal that comes while an answer is under review gets a turn of its own."""

from tenuto.model.plans import PLAN_STEPS
from tenuto.rules.agents.agenda import Duty, Phase
from tenuto.rules.agents.ending import outcome
from tenuto.rules.agents.run import AgentRun


def has_turn_left(run: AgentRun) -> bool:
    progress = run.progress
    agenda = progress.agenda
    closing = Phase.CLOSING in agenda or outcome.DUTY.name in agenda
    may_reopen = Phase.ANSWERING in agenda or DUTY.name in agenda
    if run.agent.strategy == PLAN_STEPS:  # its turns have no model
        return False
    if progress.stopping or (closing and not may_reopen):
        return False
    return progress.turn < run.agent.max_turns


def _heed(run: AgentRun) -> None:
    progress = run.progress
    if progress.notes and not progress.stopping and progress.turn < run.agent.max_turns:
        outcome.withdraw(run)


DUTY = Duty("signals", _heed)

"""`stopWhen` and `termination`, which end the loop before the model does."""

from tenuto.model.records import Doer, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.ending.outcome import conclude, propose
from tenuto.rules.agents.ending.termination import Finding, SoFar, evaluate
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.model_turn import joined
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.table import STRATEGIES
from tenuto.rules.agents.workers import termination_worker
from tenuto.rules.tasks.lifecycle import finish, new_task

STOP_CONDITION = "STOP_CONDITION"


def _ask_stop_when(run: AgentRun) -> None:
    stop_when = run.agent.config.stop_when
    assert stop_when is not None
    _ask(run, STOP_WHEN, stop_when.task_name).history = len(run.messages)


def _check_termination(run: AgentRun) -> None:
    finding = _evaluate(run)
    if finding.holds is None:
        _ask(run, TERMINATION, termination_worker(run.agent))
    elif finding.holds and _stop(run):
        _record(run, finding)


def _note_termination(run: AgentRun) -> None:
    """The answer ends the run anyway, but scripts look for the task of a condition that held."""
    if termination_worker(run.agent) not in run.latest and (finding := _evaluate(run)).holds:
        _record(run, finding)


def _evaluate(run: AgentRun) -> Finding:
    condition = run.agent.config.termination
    assert condition is not None
    spoken = run.member_turns() if _transcript(run) else []
    replies = [reply_of(turn) for turn in spoken] or [run.reply_text()]
    return evaluate(condition, SoFar(replies, run.progress.turn, run.tokens_spent()))


def _transcript(run: AgentRun) -> str:
    strategy = STRATEGIES.get(run.agent.strategy)
    return strategy.transcript(run) if strategy and strategy.transcript else ""


def _ask(run: AgentRun, duty: Duty, worker: str) -> TaskRecord:
    turn = run.progress.turn
    given = {"result": _transcript(run) or run.reply_text(), "iteration": turn}
    return ask_worker(run, duty.name, worker, f"{worker}__{turn}", given)


def _answered(run: AgentRun, task: TaskRecord) -> None:
    answer = answer_of(run, task)
    if answer is not None and answer.get("should_continue") is False:
        _stop(run)


def _stop(run: AgentRun) -> bool:
    """False when a signal is waiting: it was accepted, so it gets its turn first."""
    if run.progress.notes:
        return False
    if transcript := _transcript(run):
        propose(run, STOP_CONDITION, transcript)
        return True
    config = run.agent.config
    said = joined(run, run.progress.cut_off) or run.reply_text()
    unchecked = config.guardrails or config.output_type  # these pass judgement on answers only
    conclude(run, STOP_CONDITION, None if unchecked else said or None)
    return True


def _record(run: AgentRun, finding: Finding) -> None:
    name = termination_worker(run.agent)
    task = new_task(run, name, "NOOP", name, Doer.RULES)
    task.duty = TERMINATION_AT_ANSWER.name  # which has no use for the task's end
    finish(run, task, TaskStatus.COMPLETED, {"should_continue": False, "reason": finding.reason})


STOP_WHEN = Duty("stop_when", _ask_stop_when, _answered, lambda agent: agent.config.stop_when)
TERMINATION = Duty(
    "termination", _check_termination, _answered, lambda agent: agent.config.termination
)
TERMINATION_AT_ANSWER = Duty("termination_at_answer", _note_termination, None, TERMINATION.wanted)

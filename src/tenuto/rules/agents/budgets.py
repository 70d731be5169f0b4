"""A budget's ledger. The run that was given the budget keeps it, for all the runs below.

A call is entered before it is made and charged before its result is recorded, so a crash can hide
only the tokens of a call in flight. Both commands bear repeating.
"""

from enum import Enum, auto

from tenuto.model.records import Ledger, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end
from tenuto.rules.tasks.run import Run

_COST_DIGITS = 10  # or ten calls at 0.1 would leave a budget of 1 unspent


class Admission(Enum):
    GRANTED = auto()
    HELD = auto()  # until a person has answered
    REFUSED = auto()


def admit(run: Run, task_id: str, attempt: int) -> Admission:
    assert isinstance(run, AgentRun)
    ledger = _ledger(run)
    if ledger.in_flight.get(task_id) == attempt:
        return Admission.GRANTED
    if not run.is_live:
        return Admission.REFUSED
    if not _used_up(ledger):
        ledger.in_flight = ledger.in_flight | {task_id: attempt}
        ledger.spent = _added(ledger.spent, {"maxModelCalls": 1})
        run.changes.execution = True
        return Admission.GRANTED
    if run.progress.stopping:
        return Admission.REFUSED
    if ledger.budget.on_limit == "fail":
        end(run, WorkflowStatus.FAILED, _complaint(run))
        return Admission.REFUSED
    if not any(task.duty == TOP_UP.name for task in (*run.unfinished.values(), *run.unhandled)):
        _ask(run)
    return Admission.HELD


def charge(run: Run, task_id: str, attempt: int, tokens: int, cost: float) -> None:
    ledger = _ledger(run)
    if ledger.in_flight.get(task_id) == attempt:
        ledger.in_flight = {key: each for key, each in ledger.in_flight.items() if key != task_id}
        ledger.spent = _added(ledger.spent, {"maxTokens": tokens, "maxCost": cost})
        run.changes.execution = True


def limits_money(run: Run) -> bool:
    return _ledger(run).budget.max_cost is not None


def standing(ledger: Ledger) -> dict[str, dict[str, float]]:
    """Each limit with its top-ups, and what is spent of it."""
    limits = _added(ledger.budget.limits, ledger.top_ups)
    return {"limits": limits, "spent": {name: ledger.spent.get(name, 0) for name in limits}}


def _ledger(run: Run) -> Ledger:
    assert run.execution.ledger is not None
    return run.execution.ledger


def _added(amounts: dict[str, float], more: dict[str, float]) -> dict[str, float]:
    return amounts | {n: round(amounts.get(n, 0) + more[n], _COST_DIGITS) for n in more}


def _used_up(ledger: Ledger) -> list[str]:
    limits, spent = standing(ledger).values()
    return [
        f"{name} is {limit:.12g}, and {spent[name]:.12g} spent"
        for name, limit in limits.items()
        if spent[name] >= limit
    ]


def _complaint(run: AgentRun) -> str:
    return f"The budget of '{run.execution.name}' is used up: {'; '.join(_used_up(_ledger(run)))}."


def _ask(run: AgentRun) -> None:
    ledger = _ledger(run)
    amounts = {
        name: {"type": "number" if name == "maxCost" else "integer", "minimum": 0, "maximum": 1e15}
        for name in ledger.budget.limits
    }
    schema = {"type": "object", "properties": {"approved": {"type": "boolean"}, **amounts}}
    asked = sum(task.duty == TOP_UP.name for task in run.tasks.values())
    ref = f"{run.execution.name}_budget__{asked + 1}"
    question = f"{_complaint(run)} Top it up?"
    pauses.ask(run, TOP_UP.name, ref, "budget", question, schema, standing(ledger))


def _answered(run: AgentRun, task: TaskRecord) -> None:
    """An answer that is no yes, no or amount adds nothing, so the held calls ask again."""
    if run.progress.stopping:
        return
    ledger, verdict = _ledger(run), pauses.verdict_of(task)
    if verdict.approved is False:
        ending = "was refused" if task.status is TaskStatus.COMPLETED else "was not given"
        reason = f"{_complaint(run)} A top-up {ending}. {verdict.comment}"
        end(run, WorkflowStatus.FAILED, reason.strip())
        return
    first = ledger.budget.limits
    named = {name: task.output[name] for name in first if name in task.output}
    ledger.top_ups = _added(ledger.top_ups, named or (first if verdict.approved else {}))
    run.changes.execution = True


TOP_UP = Duty("budget", lambda _: None, _answered)  # a held call begins it, never the agenda

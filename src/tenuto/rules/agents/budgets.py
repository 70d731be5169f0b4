"""A budget's ledger. The run that was given the budget keeps it, for all the runs below.

A call is entered with an estimate before it is made, and charged before its result is recorded. If
it is cut off in between, the estimate is charged. Every command bears repeating.
"""

from enum import Enum, auto
from typing import NamedTuple, TypeVar

from tenuto.model.records import Ledger, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end
from tenuto.rules.tasks.run import Run

_COST_DIGITS = 10  # or ten calls at 0.1 would leave a budget of 1 unspent

T = TypeVar("T")
Amounts = dict[str, float]  # by the name of the limit that each counts against


class Request(NamedTuple):
    task_id: str
    attempt: int  # the task's poll count
    retry_of: str = ""  # the id of the task that this one follows


class Admission(Enum):
    GRANTED = auto()
    HELD = auto()  # until a person has answered
    REFUSED = auto()


def admit(run: Run, request: Request, estimate: Amounts) -> Admission:
    """A run that was started from below may outlast the keeper, and can spend what is left."""
    assert isinstance(run, AgentRun)
    ledger = _ledger(run)
    if _is_entered(run, request):
        return Admission.GRANTED
    for earlier in (request.task_id, request.retry_of):
        _charge_estimate(run, earlier)
    if not _used_up(ledger):
        ledger.in_flight = ledger.in_flight | {request.task_id: request.attempt}
        ledger.estimates = ledger.estimates | {request.task_id: estimate}
        _spend(run, {"maxModelCalls": 1})
        return Admission.GRANTED
    if not run.is_live or run.progress.stopping:
        return Admission.REFUSED
    if ledger.budget.on_limit == "fail":
        end(run, WorkflowStatus.FAILED, _complaint(run))
        return Admission.REFUSED
    if not awaits_top_up(run):
        _ask(run)
    return Admission.HELD


def awaits_top_up(run: Run) -> bool:
    if not run.is_live or (isinstance(run, AgentRun) and run.progress.stopping):
        return False
    return any(task.duty == TOP_UP.name for task in (*run.unfinished.values(), *run.unhandled))


def charge(run: Run, request: Request, amounts: Amounts) -> None:
    ledger = _ledger(run)
    if _is_entered(run, request) and request.task_id in ledger.estimates:
        ledger.in_flight = _without(ledger.in_flight, request.task_id)
        ledger.estimates = _without(ledger.estimates, request.task_id)
        _spend(run, amounts)


def withdraw(run: Run, request: Request) -> None:
    charge(run, request, {"maxModelCalls": -1})


def give_up(run: Run, request: Request) -> None:
    if _is_entered(run, request):
        _charge_estimate(run, request.task_id)


def unanswered_calls(run: Run) -> set[str]:
    """The tasks that were let through, and of which no reply has been heard."""
    return set(_ledger(run).in_flight)


def limits_money(run: Run) -> bool:
    return _ledger(run).budget.max_cost is not None


def standing(ledger: Ledger) -> dict[str, dict[str, float]]:
    """Each limit with its top-ups, and what is spent of it."""
    limits = _added(ledger.budget.limits, ledger.top_ups)
    return {"limits": limits, "spent": {name: ledger.spent.get(name, 0) for name in limits}}


def _ledger(run: Run) -> Ledger:
    assert run.execution.ledger is not None
    return run.execution.ledger


def _is_entered(run: Run, request: Request) -> bool:
    return _ledger(run).in_flight.get(request.task_id) == request.attempt


def _charge_estimate(run: Run, task_id: str) -> None:
    ledger = _ledger(run)
    if (estimate := ledger.estimates.get(task_id)) is not None:
        ledger.estimates = _without(ledger.estimates, task_id)
        _spend(run, estimate)


def _spend(run: Run, amounts: Amounts) -> None:
    ledger = _ledger(run)
    ledger.spent = _added(ledger.spent, amounts)
    run.changes.execution = True


def _without(by_task: dict[str, T], task_id: str) -> dict[str, T]:
    return {key: value for key, value in by_task.items() if key != task_id}


def _added(amounts: Amounts, more: Amounts) -> Amounts:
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

"""A budget's usage. The run that was given the budget owns it, for all the runs below.

A call is entered with an estimate before it is made, and charged before its result is recorded. If
it is cut off in between, the estimate is charged. Every command is idempotent.
"""

from enum import Enum, auto
from typing import NamedTuple, TypeVar

from tenuto.model.codec import Json
from tenuto.model.records import BudgetTopUp, BudgetUsage, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Result, Step
from tenuto.rules.tasks.lifecycle import end, finish
from tenuto.rules.tasks.run import Run

_COST_DIGITS = 10  # or ten calls at 0.1 would leave a budget of 1 unspent

T = TypeVar("T")
Amounts = dict[str, float]  # by the name of the limit that each counts against


class Request(NamedTuple):
    task_id: str
    attempt: int  # the task's poll count
    retry_of: str = ""  # the id of the task that this one follows


class Shortfall(NamedTuple):
    """A label's budget that is used up."""

    account: str  # the label and the period
    reason: str
    first: Amounts  # the limits without their top-ups
    limits: Amounts
    spent: Amounts


class Clearance(Enum):
    GRANTED = auto()
    HELD = auto()  # until a person has answered
    REFUSED = auto()


def admit(run: Run, request: Request, estimate: Amounts) -> Clearance:
    """A run that was started from below may outlast the owner, and can spend what is left."""
    assert isinstance(run, AgentRun)
    usage = _usage(run)
    if _is_entered(run, request):
        return Clearance.GRANTED
    for earlier in (request.task_id, request.retry_of):
        _charge_estimate(run, earlier)
    if not _used_up(usage):
        usage.in_flight = usage.in_flight | {request.task_id: request.attempt}
        usage.estimates = usage.estimates | {request.task_id: estimate}
        _spend(run, {"maxModelCalls": 1})
        return Clearance.GRANTED
    if not run.is_live or run.stopping:
        return Clearance.REFUSED
    if usage.budget.on_limit == "fail":
        end(run, WorkflowStatus.FAILED, _shortfall(run))
        return Clearance.REFUSED
    if not awaits_top_up(run):
        _ask(run)
    return Clearance.HELD


def awaits_top_up(run: Run) -> bool:
    if not run.is_live or (isinstance(run, AgentRun) and run.stopping):
        return False
    return any(task.step == TOP_UP.name for task in (*run.unfinished.values(), *run.unhandled))


def charge(run: Run, request: Request, amounts: Amounts) -> None:
    usage = _usage(run)
    if _is_entered(run, request) and request.task_id in usage.estimates:
        usage.in_flight = _without(usage.in_flight, request.task_id)
        usage.estimates = _without(usage.estimates, request.task_id)
        _spend(run, amounts)


def withdraw(run: Run, request: Request) -> None:
    charge(run, request, {"maxModelCalls": -1})


def give_up(run: Run, request: Request) -> None:
    if _is_entered(run, request):
        _charge_estimate(run, request.task_id)


def unanswered_calls(run: Run) -> set[str]:
    """The tasks that were let through, and of which no reply has been heard."""
    return set(_usage(run).in_flight)


def limits_money(run: Run) -> bool:
    return _usage(run).budget.max_cost is not None


def standing(usage: BudgetUsage) -> dict[str, dict[str, float]]:
    """Each limit with its top-ups, and what is spent of it."""
    limits = _added(usage.budget.limits, usage.top_ups)
    return {"limits": limits, "spent": {name: usage.spent.get(name, 0) for name in limits}}


def _usage(run: Run) -> BudgetUsage:
    assert run.execution.budget_usage is not None
    return run.execution.budget_usage


def _is_entered(run: Run, request: Request) -> bool:
    return _usage(run).in_flight.get(request.task_id) == request.attempt


def _charge_estimate(run: Run, task_id: str) -> None:
    usage = _usage(run)
    if (estimate := usage.estimates.get(task_id)) is not None:
        usage.estimates = _without(usage.estimates, task_id)
        _spend(run, estimate)


def _spend(run: Run, amounts: Amounts) -> None:
    usage = _usage(run)
    usage.spent = _added(usage.spent, amounts)
    run.changes.execution = True


def _without(by_task: dict[str, T], task_id: str) -> dict[str, T]:
    return {key: value for key, value in by_task.items() if key != task_id}


def _added(amounts: Amounts, more: Amounts) -> Amounts:
    return amounts | {n: round(amounts.get(n, 0) + more[n], _COST_DIGITS) for n in more}


def _used_up(usage: BudgetUsage) -> list[str]:
    return used_up(*standing(usage).values())


def used_up(limits: Amounts, spent: Amounts) -> list[str]:
    return [
        f"{name} is {limit:.12g}, and {spent[name]:.12g} spent"
        for name, limit in limits.items()
        if spent[name] >= limit
    ]


def _shortfall(run: AgentRun) -> str:
    return f"The budget of '{run.execution.name}' is used up: {'; '.join(_used_up(_usage(run)))}."


def _ask(run: AgentRun) -> None:
    usage = _usage(run)
    _open_pause(run, _shortfall(run), list(usage.budget.limits), standing(usage))


def _open_pause(run: AgentRun, reason: str, limits: list[str], details: Json) -> None:
    name = run.execution.name
    ref = f"{name}_budget__{sum(task.step == TOP_UP.name for task in run.tasks.values()) + 1}"
    request, question = BudgetTopUp(limits), f"{reason} Top it up?"
    pauses.ask(run, TOP_UP.name, ref, f"{name}_budget_human", request, question, details)


def ask_for_label(run: Run, shortfall: Shortfall) -> bool:
    """False if this run cannot ask."""
    if not isinstance(run, AgentRun) or not run.is_live or run.stopping:
        return False
    if not awaits_top_up(run):
        _open_pause(run, shortfall.reason, list(shortfall.first), shortfall._asdict())
    return True


def stop_asking_for_label(run: Run) -> None:
    for task in list(run.unfinished.values()):
        if task.step == TOP_UP.name and "account" in task.input:
            finish(run, task, TaskStatus.COMPLETED, {})


def label_top_ups(run: Run, account: str) -> dict[str, Amounts]:
    """What people have added through this run's pauses, by the pauses' ids."""
    asked = (task for task in run.tasks.values() if task.step == TOP_UP.name)
    answered = (t for t in asked if t.input.get("account") == account and t.output)
    return {t.id: _top_up(t, t.input["first"]) for t in answered if not t.is_stand_in}


def _top_up(task: TaskRecord, first: Amounts) -> Amounts:
    approved = pauses.verdict_of(task).approved
    named = {name: task.output[name] for name in first if name in task.output}
    return {} if approved is False else named or (first if approved else {})


def _answered(run: AgentRun, task: TaskRecord) -> Result:
    """An answer that is no yes, no or amount adds nothing, so the held calls ask again."""
    if run.stopping:
        return None
    verdict, for_label = pauses.verdict_of(task), "account" in task.input
    if verdict.approved is False:
        ending = "was refused" if task.status is TaskStatus.COMPLETED else "was not given"
        reason = task.input["reason"] if for_label else _shortfall(run)
        return Fail(f"{reason} A top-up {ending}. {verdict.comment}".strip())
    if not for_label:
        usage = _usage(run)
        usage.top_ups = _added(usage.top_ups, _top_up(task, usage.budget.limits))
    return None


TOP_UP = Step("budget", ended=_answered)

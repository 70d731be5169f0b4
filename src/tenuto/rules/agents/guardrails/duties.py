"""Guardrails at work. Checks go one at a time, since a fix changes what the next one sees."""

from functools import partial

from tenuto.model.codec import as_text
from tenuto.model.records import Check, TaskRecord
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import errands
from tenuto.rules.agents.agenda import Duty, do_next
from tenuto.rules.agents.guardrails import judges, places
from tenuto.rules.agents.guardrails.judges import Objection
from tenuto.rules.agents.guardrails.places import Place, guardrail_of
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end


def _begin(place: Place, run: AgentRun) -> None:
    run.progress.checks = place.checks(run)
    _go_on(place, run)


def _go_on(place: Place, run: AgentRun) -> None:
    run.changes.execution = True
    if not run.progress.checks:
        place.cleared(run)
        return
    check = run.progress.checks[0]
    if run.progress.stopping:
        errands.drop_unchecked_work(run)
    elif (complaint := place.known_complaint(run, check)) is not None:
        if guardrail_of(run, check).on_fail == "raise":
            _fail(place, run, check, complaint)
        else:
            _retry(place, run, check, complaint)
    else:
        ref = f"{run.agent.config.name}_{place.duty}_{check.guardrail}"
        ref += f"_{check.call}" if check.call else f"__{run.progress.turn}"
        text, retries = place.text(run, check), _retries_used(run, check)
        judges.ask(run, place.duty, ref, guardrail_of(run, check), text, retries)


def _ended(place: Place, run: AgentRun, task: TaskRecord) -> None:
    check = run.progress.checks[0]
    if task.id in run.pauses:
        _reviewed(place, run, check, task)
    elif (answer := errands.answer_of(run, task)) is not None:
        if objection := judges.objection_in(answer, guardrail_of(run, check)):
            _objected(place, run, check, objection)
        else:
            _accept(place, run, check)


def _objected(place: Place, run: AgentRun, check: Check, objection: Objection) -> None:
    guardrail = guardrail_of(run, check)
    match "raise" if objection.final else guardrail.on_fail:
        case "retry" if place.takes_retry:
            _retry(place, run, check, objection.message)
        case "fix" if not place.takes_fix:
            _retry(place, run, check, objection.message)
        case "fix" if objection.fixed is not None:
            _accept(place, run, check, objection.fixed)
        case "human" if run.progress.stopping:
            errands.drop_unchecked_work(run)
        case "human":
            text = place.text(run, check)
            pauses.ask_review(run, place.duty, guardrail.name, objection.message, text)
        case _:
            _fail(place, run, check, objection.message)


def _reviewed(place: Place, run: AgentRun, check: Check, task: TaskRecord) -> None:
    verdict, edited = pauses.verdict_of(task), task.output.get("edited_output")
    if run.progress.stopping:
        errands.drop_unchecked_work(run)
    elif edited not in (None, ""):
        _accept(place, run, check, as_text(edited))
    elif verdict.approved:
        _accept(place, run, check)
    elif verdict.approved is None and verdict.comment:
        _send_back(place, run, check, f"A reviewer replied: {verdict.comment}")
    else:
        _fail(place, run, check, f"A reviewer rejected it. {verdict.comment}".strip())


def _accept(place: Place, run: AgentRun, check: Check, fixed: str | None = None) -> None:
    if fixed is not None:
        place.fix(run, check, fixed)
    event = "guardrail_pass" if fixed is None else "guardrail_fix"
    run.emit(event, guardrailName=guardrail_of(run, check).name)
    run.progress.checks = run.progress.checks[1:]
    _go_on(place, run)


def _retry(place: Place, run: AgentRun, check: Check, message: str) -> None:
    if _retries_used(run, check) >= guardrail_of(run, check).max_retries:
        _fail(place, run, check, message)
        return
    progress = run.progress
    turns = [*progress.turned_down.get(_key(check), []), progress.turn]
    progress.turned_down = progress.turned_down | {_key(check): turns}
    _send_back(place, run, check, message)


def _send_back(place: Place, run: AgentRun, check: Check, message: str) -> None:
    # Not `guardrail_fail`, for which the SDK calls the whole run failed.
    run.emit("guardrail_retry", guardrailName=guardrail_of(run, check).name, content=message)
    place.send_back(run, check, message)
    run.progress.checks = [other for other in run.progress.checks if other.call != check.call]
    _go_on(place, run)


def _fail(place: Place, run: AgentRun, check: Check, message: str) -> None:
    name = guardrail_of(run, check).name
    run.emit("guardrail_fail", guardrailName=name, content=message)
    do_next(run, place.duty)  # an operator's retry must not get past it
    end(run, WorkflowStatus.FAILED, f"Guardrail '{name}' failed: {message}")


def _retries_used(run: AgentRun, check: Check) -> int:
    """Calls that are turned down in one turn cost one retry: the model has had one chance."""
    return len(set(run.progress.turned_down.get(_key(check), [])) - {run.progress.turn})


def _key(check: Check) -> str:
    return f"{check.tool}/{check.guardrail}"


def _duty(place: Place) -> Duty:
    return Duty(place.duty, partial(_begin, place), partial(_ended, place), place.wanted)


ON_PROMPT = _duty(places.Prompt())
ON_ARGUMENTS = _duty(places.Arguments())
ON_RESULTS = _duty(places.Result())
ON_ANSWER = _duty(places.Answer())
